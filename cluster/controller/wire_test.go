package controller

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRead(f *testing.F) {
	var seed bytes.Buffer
	require.NoError(f, write(&seed, request{Report: &Report{Node: "a"}}))
	f.Add(seed.Bytes())
	f.Add([]byte("\xff\xff\xff\xff{}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second request
		if read(bytes.NewReader(data), &first) != nil {
			return
		}
		var once, twice bytes.Buffer
		require.NoError(t, write(&once, first))
		require.NoError(t, read(bytes.NewReader(once.Bytes()), &second))
		require.NoError(t, write(&twice, second))
		require.Equal(t, once, twice)
	})
}
