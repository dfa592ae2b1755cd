package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// ErrNoFailover means that a broker's role is fixed.
var ErrNoFailover = errors.New("runs without automatic failover, which the key `peers` turns on")

// Failover asks every broker at once, since some may be paused or cut off, and prefers one that has a leader.
// It also returns the broker that answered.
func (c *Client) Failover(ctx context.Context) (status remoting.ClusterStatus, from string, err error) {
	brokers, err := c.Brokers(ctx)
	if err != nil {
		return status, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout/2)
	defer cancel()
	type answer struct {
		status remoting.ClusterStatus
		from   string
		err    error
	}
	answers := make(chan answer, len(brokers))
	for _, broker := range brokers {
		go func() {
			status, err := Ask[remoting.ClusterStatus](ctx, c, broker.Addr, Request(remoting.GetClusterStatus))
			if remoting.StatusOf(err) == remoting.RequestCodeNotSupported {
				err = fmt.Errorf("%s %w", broker.Addr, ErrNoFailover)
			}
			answers <- answer{status, broker.Addr, err}
		}()
	}
	var failures []error
	for range brokers {
		a := <-answers
		if failures = append(failures, a.err); a.err == nil {
			if status, from = a.status, a.from; status.Leader != "" {
				break
			}
		}
	}
	if from == "" {
		return status, "", errors.Join(failures...)
	}
	return status, from, nil
}
