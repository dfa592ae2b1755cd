//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// timerGrace is how late a timer may be before it counts as lost.
const timerGrace = 3 * time.Second

// audit reads everything back from a quiet cluster, notes the violations in the history, and stops the nodes.
func audit(ctx context.Context, c *cluster, h *history) error {
	var lastDue int64
	for _, m := range h.messages {
		lastDue = max(lastDue, m.due)
	}
	wait.For(ctx, time.Until(time.UnixMilli(lastDue)))

	var r roles
	var final map[queue][]stored
	if err := await(ctx, "every replica to serve the same messages", func() (err error) {
		if r, err = c.awaitHealth(ctx); err == nil {
			final, err = c.readAlike(ctx, r)
		}
		if err == nil && h.owesTimers(final) && time.Since(time.UnixMilli(lastDue)) < timerGrace {
			return errors.New("timers may still be firing")
		}
		return err
	}); err != nil {
		return err
	}
	h.check(final)
	for n, acknowledged := range h.offsets {
		switch offset, found, err := c.committedOffset(ctx, r.master, n); {
		case err != nil:
			return err
		case found && offset != fmt.Sprint(n+1):
			h.violate("committed offset %d has become %s", n+1, offset)
		case !found && acknowledged:
			h.violate("acknowledged offset %d is missing", n+1)
		}
	}
	return c.compareLogs(ctx, h)
}

// committedOffset asks until the master says what became of the nth commit.
func (c *cluster) committedOffset(ctx context.Context, master *node, n int) (offset string, found bool, err error) {
	err = await(ctx, "a committed offset", func() error {
		response, err := c.call(ctx, master.broker, offsetRequest(remoting.QueryConsumerOffset, n))
		if err == nil {
			offset, found = string(response.Fields.Get("offset")), true
		} else if remoting.StatusOf(err) != remoting.QueryNotFound {
			return err
		}
		return nil
	})
	return offset, found, err
}

func (h *history) owesTimers(final map[queue][]stored) bool {
	fired := map[int]bool{}
	for _, s := range final[queue{timerTopic, 0}] {
		fired[s.number] = true
	}
	return slices.ContainsFunc(h.messages, func(m *message) bool { return m.topic == timerTopic && m.acknowledged && !fired[m.number] })
}

func (c *cluster) readAlike(ctx context.Context, r roles) (map[queue][]stored, error) {
	final := map[queue][]stored{}
	for _, q := range messageQueues() {
		for _, n := range append([]*node{r.master}, r.followers...) {
			all, err := c.read(ctx, n, q, 0)
			if n == r.master {
				final[q] = all
			}
			if err != nil || !slices.Equal(all, final[q]) {
				return nil, errors.Join(fmt.Errorf("%s has %d messages in %v and the master %d, or other ones", n.broker, len(all), q, len(final[q])), err)
			}
		}
	}
	return final, nil
}

// compareLogs checks that the replicas' logs are the same bytes, as far as the master's went after the load.
func (c *cluster) compareLogs(ctx context.Context, h *history) error {
	var end int64
	if err := await(ctx, "the followers to have the whole log", func() error {
		r, err := c.awaitHealth(ctx)
		for _, replica := range r.group.Replicas {
			if end = r.group.Replicas[0].End; replica.End != end {
				return fmt.Errorf("their logs end at %d and %d", end, replica.End)
			}
		}
		return err
	}); err != nil {
		return err
	}
	digests := map[[sha256.Size]byte]bool{}
	for _, n := range c.nodes {
		n.Kill()
		digest, err := digestLog(n.store, end)
		if err = errors.Join(err, n.saveLog()); err != nil {
			return err
		}
		digests[digest] = true
	}
	if len(digests) > 1 {
		h.violate("the replicas' logs differ within their first %d bytes", end)
	}
	return nil
}

// digestLog reads the segments, each of which is named by its position and holds the log up to the next one's.
func digestLog(store string, end int64) (digest [sha256.Size]byte, err error) {
	segments, err := filepath.Glob(filepath.Join(store, "commitlog", "0*[0-9]"))
	if err != nil {
		return digest, err
	}
	hash := sha256.New()
	for _, path := range slices.Backward(segments) {
		var start int64
		if _, err := fmt.Sscanf(filepath.Base(path), "%d", &start); err != nil || start >= end {
			continue
		}
		f, err := os.Open(path)
		if err != nil {
			return digest, err
		}
		_, err = io.CopyN(hash, f, end-start)
		if err = errors.Join(err, f.Close()); err != nil {
			return digest, err
		}
		end = start
	}
	if end != 0 {
		return digest, fmt.Errorf("%s lacks the first %d bytes of the log", store, end)
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}
