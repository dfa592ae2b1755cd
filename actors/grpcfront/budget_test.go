package grpcfront

import (
	"bytes"
	"compress/gzip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/mqv2"
)

func TestCompressedSendCountsWithItsPlainSize(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(make([]byte, 2000))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	s := &Service{sends: budget{limit: 1000}, expanding: make(chan struct{}, 1)}

	plain, err := s.expand(packed.Bytes(), 4000, 0)
	require.NoError(t, err)
	_, err = s.expand(packed.Bytes(), 4000, 0)
	require.Equal(t, mqv2.Code_TOO_MANY_REQUESTS, codeOf(err))
	s.sends.give(len(plain))
	_, err = s.expand(packed.Bytes(), 1999, 0)
	require.Equal(t, mqv2.Code_MESSAGE_CORRUPTED, codeOf(err))
	require.Zero(t, s.sends.used.Load())
}
