package daemontest

import (
	"io"
	"net/http"

	"github.com/stretchr/testify/require"
)

// Get asks the HTTP port, and returns the status and the body.
func (r *Rig) Get(path string, changes ...func(*http.Request)) (int, string) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, "http://"+r.Daemon.HTTPAddr().String()+path, nil)
	require.NoError(r.t, err)
	for _, change := range changes {
		change(request)
	}
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return response.StatusCode, string(body)
}
