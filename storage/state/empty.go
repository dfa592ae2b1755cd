package state

import (
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

type emptyTable struct{}

func (emptyTable) kinds() []entry.Kind          { return nil }
func (emptyTable) apply(entry.Stored) error     { return nil }
func (emptyTable) save(*varint.Writer)          {}
func (emptyTable) restore(*varint.Reader) error { return nil }
