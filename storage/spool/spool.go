// Package spool sets records aside for a second pass, without holding them in memory.
package spool

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/apogee-mq/apogee/messages/record"
)

const bufferSize = 256 << 10

// Spool keeps records in a file that has no name, and so goes with the process.
type Spool struct {
	file   *os.File
	writer *bufio.Writer
}

// New makes the file in dir.
func New(dir string) (*Spool, error) {
	file, err := os.CreateTemp(dir, "parked-*")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Spool{file, bufio.NewWriterSize(file, bufferSize)}, nil
}

// Add leaves a failure for [Spool.Each] to report.
func (s *Spool) Add(r record.Record) { _, _ = s.writer.Write(r) }

// Each visits the records in order. A record is valid only during its visit.
func (s *Spool) Each(visit func(record.Record) error) error {
	if err := s.writer.Flush(); err != nil {
		return err
	}
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	reader := bufio.NewReaderSize(s.file, bufferSize)
	for r := record.Record(nil); ; {
		head, err := reader.Peek(4)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		size := int(binary.BigEndian.Uint32(head))
		r = slices.Grow(r[:0], size)[:size]
		if _, err = io.ReadFull(reader, r); err == nil {
			err = visit(r)
		}
		if err != nil {
			return err
		}
	}
}

// Close gives the space back.
func (s *Spool) Close() { _ = s.file.Close() }
