package grpcfront

import (
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/messages/mqv2"
)

// handle names one delivery to its consumer, and to any node.
type handle struct {
	pop.Receipt
	offset    int64
	expiresAt int64 // in epoch milliseconds; 0 for a delivery that is renewed
	master    string
}

// owner keeps a handle from acting on another group or topic by mistake.
func (h *handle) owner() int64 {
	return int64(uint32(xxhash.Sum64String(h.Group)*31 + xxhash.Sum64String(h.Topic)))
}

func (h *handle) String() string {
	var room [128]byte
	b, ordered := room[:0], int64(0)
	if h.Ordered {
		ordered = 1
	}
	for _, n := range [...]int64{h.owner(), ordered, int64(h.QueueID), h.offset, h.PoppedAt, h.expiresAt} {
		b = append(strconv.AppendInt(b, n, 36), '.')
	}
	return string(append(b, h.master...))
}

// badHandle has the code's name in its text, which applications look for.
func badHandle(format string, args ...any) error {
	return refuse(mqv2.Code_INVALID_RECEIPT_HANDLE, "INVALID_RECEIPT_HANDLE: "+format, args...)
}

func parseHandle(r aboutConsumption, encoded string) (h handle, err error) {
	var n [6]int64
	h.master = encoded
	for i := range n {
		var digits string
		digits, h.master, _ = strings.Cut(h.master, ".")
		if n[i], err = strconv.ParseInt(digits, 36, 64); err != nil {
			return h, badHandle("%.100q is not a receipt handle", encoded)
		}
	}
	h.Receipt = pop.Receipt{Group: r.GetGroup().GetName(), Topic: r.GetTopic().GetName(), Ordered: n[1] == 1, QueueID: int32(n[2]), PoppedAt: n[4]}
	if h.offset, h.expiresAt = n[3], n[5]; n[0] != h.owner() || h.master == "" {
		return h, badHandle("%.100q is no receipt handle of group %s for topic %s", encoded, h.Group, h.Topic)
	}
	return h, nil
}

// liveHandle is for the master that issued the handle, by whose clock it runs out.
func (s *Service) liveHandle(r aboutConsumption, encoded string) (handle, error) {
	h, err := parseHandle(r, encoded)
	switch {
	case err != nil:
	case h.master != s.name:
		err = badHandle("the receipt handle is of broker %.200q", h.master)
	case h.expiresAt != 0 && time.Now().UnixMilli() > h.expiresAt:
		err = badHandle("the receipt handle has expired with its invisible time")
	}
	return h, err
}
