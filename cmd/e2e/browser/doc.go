// Package browser tests the web console in headless Chromium: go test -tags browser ./cmd/e2e/browser
//
// It runs $CHROMIUM, or else finds the browser on the PATH.
package browser
