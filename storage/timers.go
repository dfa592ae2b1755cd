package storage

import "github.com/apogee-mq/apogee/storage/index"

type timerIndex struct{}

func (s *Store) openTimers(index.Options) error { return nil }
