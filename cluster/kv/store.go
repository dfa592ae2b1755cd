// Package kv keeps a name server's KV config in one JSON file, of the shape that RocketMQ writes.
//
// A change survives power loss once it has returned, and only then is it seen. Reads never wait for a write.
package kv

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/disk"
)

// Limits, in bytes. Every change rewrites the file.
const (
	MaxNameSize  = 255 // of a namespace or key
	MaxValueSize = 64 << 10
	MaxFileSize  = 8 << 20
)

// contents is the file. It is never changed in place.
type contents struct {
	Namespaces map[string]map[string]string `json:"configTable"`
}

// Store is safe for concurrent use.
type Store struct {
	path    string
	writing sync.Mutex
	current atomic.Pointer[contents]
}

// Open reads the file. It need not exist: the first change creates it.
func Open(path string) (*Store, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the KV config: %w", err)
	}
	var saved contents
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))); len(text) > 0 {
		if err := json.Unmarshal(text, &saved); err != nil {
			return nil, fmt.Errorf("the KV config in %s is damaged: %w", path, err)
		}
	}
	s := &Store{path: path}
	s.current.Store(&saved)
	return s, nil
}

// Namespace returns a namespace's entries, which the caller must not change, or nil.
func (s *Store) Namespace(namespace string) map[string]string {
	return s.current.Load().Namespaces[namespace]
}

// Put sets a value.
func (s *Store) Put(namespace, key, value string) error {
	if err := errors.Join(check("namespace", namespace, MaxNameSize), check("key", key, MaxNameSize), check("value", value, MaxValueSize)); err != nil {
		return err
	}
	return s.change(namespace, MaxFileSize, func(entries map[string]string) { entries[key] = value })
}

// Delete removes a key, if it is there.
func (s *Store) Delete(namespace, key string) error {
	if _, exists := s.Namespace(namespace)[key]; !exists {
		return nil
	}
	return s.change(namespace, math.MaxInt, func(entries map[string]string) { delete(entries, key) })
}

func check(what, text string, limit int) error {
	if len(text) > limit {
		return remoting.Errorf(remoting.InvalidParameter, "a %s of %d bytes is over the limit of %d", what, len(text), limit)
	}
	if !utf8.ValidString(text) {
		return remoting.Errorf(remoting.InvalidParameter, "the %s is not UTF-8", what)
	}
	return nil
}

func (s *Store) change(namespace string, sizeLimit int, edit func(entries map[string]string)) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	next, entries := contents{Namespaces: map[string]map[string]string{}}, map[string]string{}
	maps.Copy(next.Namespaces, s.current.Load().Namespaces)
	maps.Copy(entries, next.Namespaces[namespace])
	edit(entries)
	if next.Namespaces[namespace] = entries; len(entries) == 0 {
		delete(next.Namespaces, namespace)
	}
	text, err := json.MarshalIndent(next, "", "\t")
	if err == nil && len(text) > sizeLimit {
		return remoting.Errorf(remoting.InvalidParameter, "the KV config would pass its limit of %d bytes", sizeLimit)
	}
	if err == nil {
		err = disk.OS{}.MakeDir(filepath.Dir(s.path))
	}
	if err == nil {
		err = disk.WriteFile(disk.OS{}, s.path, text)
	}
	if err != nil {
		return fmt.Errorf("saving the KV config: %w", err)
	}
	s.current.Store(&next)
	return nil
}
