package kv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func open(t *testing.T, path string) *Store {
	s, err := Open(path)
	require.NoError(t, err)
	return s
}

func TestChangesSurviveReopening(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "dir", "kv.json")
	s := open(t, path)
	require.NoError(t, s.Put("a", "k", "值\n\""))
	require.NoError(t, s.Put("b", "k", "v"))
	require.NoError(t, s.Delete("b", "k"))
	s = open(t, path)
	require.Equal(t, map[string]string{"k": "值\n\""}, s.Namespace("a"))
	require.Nil(t, s.Namespace("b"))
}

func TestFilesAsPeopleHaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kv.json")
	require.NoError(t, os.WriteFile(path, []byte("\uFEFF{\"configTable\":{\"n\":{\"k\":\"v\"}}}\r\n"), 0o600))
	require.Equal(t, "v", open(t, path).Namespace("n")["k"])
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, open(t, path).Put("n", "k", "v"))
	require.NoError(t, os.WriteFile(path, []byte(`{"configTable":{"n"`), 0o600))
	_, err := Open(path)
	require.ErrorContains(t, err, path)
}

func TestARefusedOrFailedChangeIsNotSeen(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "dir")
	s := open(t, filepath.Join(dir, "kv.json"))
	require.ErrorContains(t, s.Put("n", "k", strings.Repeat("v", MaxValueSize+1)), "limit of 65536")
	require.ErrorContains(t, s.Put("n", "\xff", "v"), "UTF-8")
	require.ErrorContains(t, s.change("n", 10, func(entries map[string]string) { entries["k"] = "v" }), "limit of 10")
	require.NoError(t, os.WriteFile(dir, nil, 0o600))
	require.ErrorContains(t, s.Put("n", "k", "v"), "saving")
	require.Nil(t, s.Namespace("n"))
}
