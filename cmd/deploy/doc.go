// Package deploy holds the release script, and the files of the Debian package and the containers.
package deploy
