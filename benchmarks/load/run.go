// Package load drives a RocketMQ-compatible cluster, measures it, and audits what it delivers.
//
// The generator shares its cores with the server, so each connection is one goroutine that patches
// pre-encoded frames and keeps its own records. The records are compared only once the clock has stopped.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

const (
	defaultDuration      = 4 * time.Second
	defaultChaosDuration = 10 * time.Second
)

// run is the state of one scenario. Its times are offsets from epoch, on the monotonic clock.
type run struct {
	Config
	Scenario
	epoch     time.Time
	id        uint64 // tells this run's names and keys from any other's
	group     string
	bodies    bodies
	shapes    []shape
	rota      []int // of the queues that sends go to, on each broker
	cluster   *client.Cluster
	brokers   []*broker
	commonDue time.Duration // of all timers, if they fall due at once

	producers      []*producer
	poppers        []*popper
	withheld       sync.Map // ids of messages that were popped once and left unacknowledged
	sent, received meter
	pacerLag       meter

	mu     sync.Mutex // guards result.Refused
	result Result
}

// Run plays one scenario on topics and a group of its own, and deletes them afterwards.
func Run(ctx context.Context, scenario Scenario, config Config) Result {
	r := &run{Config: config, Scenario: scenario, epoch: time.Now(), id: rand.Uint64()}
	r.result = Result{Scenario: scenario.Name, Status: Passed, Phases: []Phase{}, Refused: map[int32]int64{}}
	if err := r.execute(ctx); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		r.result.Status, r.result.Error = Failed, err.Error()
		if remoting.StatusOf(err) == remoting.RequestCodeNotSupported {
			r.result.Status = NotServed
		}
	}
	return r.result
}

func (r *run) execute(ctx context.Context) (err error) {
	if err := r.Check(r.Scenario); err != nil {
		return err
	}
	r.applyLimits()
	r.chooseInput()
	r.group = cmp.Or(r.Kept, fmt.Sprintf("bench_%08x", uint32(r.id)))
	r.cluster = r.Dialer.NewCluster(r.NameServers)
	defer r.cluster.Close()
	if err := r.findBrokers(ctx); err != nil {
		return err
	}
	if r.Kept == "" {
		defer func() { err = errors.Join(err, r.deleteTopics(context.WithoutCancel(ctx))) }()
	}
	if err := r.createTopics(ctx); err != nil {
		return err
	}
	if err := r.play(r, ctx); err != nil {
		return err
	}
	audit := r.audit()
	r.result.Audit = &audit
	switch {
	case !audit.clean():
		return errors.New("what was read back is not what was acknowledged")
	case audit.Expected == 0:
		return errors.New("no message was due to be read back, so nothing was checked")
	}
	return nil
}

func (r *run) applyLimits() {
	if r.Duration == 0 && r.Count == 0 {
		r.Duration, r.Count = defaultDuration, r.maxBytes/int64(r.Size+storedOverhead)
		if r.Chaos {
			r.Duration = defaultChaosDuration
		}
	}
	if r.Count == 0 {
		r.Count = math.MaxInt64 / 2
	}
	if r.Paced && r.Duration > 0 {
		r.Count = min(r.Count, int64(math.Ceil(r.Duration.Seconds()*float64(r.Rate))))
	}
}

func (r *run) now() time.Duration { return time.Since(r.epoch) }

func (r *run) epochMillis(at time.Duration) int64 { return r.epoch.Add(at).UnixMilli() }

func (r *run) timerDelay() time.Duration {
	if r.kind == timed {
		return r.Delay
	}
	return 0
}

// refusal counts a response that tells a client to try again, and returns any other failure as an error.
func (r *run) refusal(what string, response *remoting.Frame) error {
	const systemBusy, flowControl = 2, 215
	switch response.Code {
	case remoting.SystemError, systemBusy, remoting.ServiceNotAvailable, flowControl, remoting.PollingFull,
		remoting.FlushDiskTimeout, remoting.SlaveNotAvailable, remoting.FlushSlaveTimeout:
	default:
		if !isGRPCRefusal(response.Code) {
			return responseError(what, response)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Refused[response.Code]++
	return nil
}

// responseError quotes the remark, which is the server's text.
func responseError(what string, response *remoting.Frame) error {
	return remoting.Errorf(response.Code, "%s got status %d: %.300q", what, response.Code, response.Remark)
}

func sleep(ctx context.Context, d time.Duration) error {
	if !wait.For(ctx, d) {
		return context.Cause(ctx)
	}
	return nil
}

func digitsOf(n int) int { return len(strconv.Itoa(n)) }
