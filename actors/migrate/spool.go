package migrate

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/apogee-mq/apogee/messages/record"
)

const spoolBuffer = 256 << 10

// spool keeps records in a file that has no name, and so goes with the process.
type spool struct {
	file   *os.File
	writer *bufio.Writer
}

func newSpool(dir string) (*spool, error) {
	file, err := os.CreateTemp(dir, "parked-*")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &spool{file, bufio.NewWriterSize(file, spoolBuffer)}, nil
}

func (s *spool) add(r record.Record) { _, _ = s.writer.Write(r) } // Flush reports errors

// each visits the records in order. Each is valid only during its visit.
func (s *spool) each(visit func(record.Record) error) error {
	if err := s.writer.Flush(); err != nil {
		return err
	}
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	reader := bufio.NewReaderSize(s.file, spoolBuffer)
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

func (s *spool) close() { _ = s.file.Close() }
