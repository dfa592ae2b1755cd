package load

import (
	"context"
	"errors"
	"time"
)

// kind is what sort of message a scenario sends.
type kind int

const (
	plain kind = iota
	transactional
	timed
)

// filter is a subscription that matches the messages of class 0.
type filter struct{ language, expression string }

// Scenario is one kind of work, with the check of its outcome.
type Scenario struct {
	Name    string
	Summary string
	Paced   bool // sends at Config.Rate while consumers wait, where the others send all they can
	// OverGRPC sends to Config.GRPC, or receives from it if the scenario pops. The rest goes over Remoting.
	OverGRPC bool

	kind        kind
	filter      *filter
	pops        bool
	takesGroups bool
	maxBytes    int64 // what it may store when the config sets no limit
	play        func(*run, context.Context) error
}

func (s *Scenario) holdsPulls() bool { return !s.pops && (s.Paced || s.kind == timed) }

func (s *Scenario) sendsOverGRPC() bool { return s.OverGRPC && !s.pops }

// Scenarios lists them all. The first three are the basic ones.
func Scenarios() []Scenario {
	const gib = 1 << 30
	return []Scenario{
		{Name: "send", Summary: "send as fast as the broker acknowledges", maxBytes: 2 * gib, play: (*run).send},
		{Name: "consume", Summary: "read a backlog, 32 messages a pull", takesGroups: true, maxBytes: gib, play: (*run).consume},
		{Name: "latency", Summary: "from send to consumer, at a fixed rate", Paced: true, takesGroups: true, maxBytes: gib, play: (*run).latency},
		{Name: "transactions", Summary: "half message and commit; one in 16 is rolled back", kind: transactional, maxBytes: gib, play: (*run).send},
		{Name: "timers", Summary: "schedule timers that all fall due at once", kind: timed, maxBytes: gib / 4, play: (*run).timers},
		{Name: "pop", Summary: "pop a backlog and acknowledge each message", pops: true, maxBytes: gib / 4, play: (*run).popBacklog},
		{Name: "filter-tag", Summary: "read a quarter of a backlog by tag", filter: &filter{"TAG", tagPrefix + "0"}, maxBytes: gib, play: (*run).consume},
		{Name: "filter-sql", Summary: "read a quarter of a backlog by SQL92", filter: &filter{"SQL92", classProperty + " < 1 AND region IN ('east', 'west')"}, maxBytes: gib, play: (*run).consume},
		{Name: "lookup", Summary: "find a backlog's messages by unique key, in random order", maxBytes: gib / 8, play: (*run).lookUp},
		{Name: "grpc-send", Summary: "send over gRPC, one message a call", OverGRPC: true, maxBytes: gib, play: (*run).grpcSend},
		{Name: "grpc-receive", Summary: "receive a backlog over gRPC and acknowledge each message", OverGRPC: true, pops: true, maxBytes: gib / 4, play: (*run).grpcReceive},
		{Name: "transaction-latency", Summary: "from half message to consumer, at a fixed rate", Paced: true, kind: transactional, maxBytes: gib, play: (*run).latency},
		{Name: "timer-latency", Summary: "from due time to consumer, at a fixed rate", Paced: true, kind: timed, maxBytes: gib, play: (*run).latency},
		{Name: "pop-latency", Summary: "from send to pop, at a fixed rate; one in 64 is left to come back", Paced: true, pops: true, maxBytes: gib, play: (*run).latency},
	}
}

// Find looks a scenario up by name.
func Find(name string) (Scenario, bool) {
	for _, s := range Scenarios() {
		if s.Name == name {
			return s, true
		}
	}
	return Scenario{}, false
}

func (r *run) send(ctx context.Context) error {
	if err := r.measure(ctx, "send", &r.sent, r.produce); err != nil {
		return err
	}
	return r.readBack(ctx)
}

func (r *run) consume(ctx context.Context) error {
	if err := r.fill(ctx); err != nil {
		return err
	}
	if err := r.measure(ctx, "consume", &r.received, r.drain); err != nil {
		return err
	}
	return r.readBack(ctx)
}

func (r *run) popBacklog(ctx context.Context) error {
	if err := r.fill(ctx); err != nil {
		return err
	}
	return r.measure(ctx, "pop and ack", &r.received, func(ctx context.Context) error {
		return r.withConsumers(ctx, r.awaitDeliveries)
	})
}

func (r *run) latency(ctx context.Context) error {
	err := r.measure(ctx, "end to end", &r.received, func(ctx context.Context) error {
		return r.withConsumers(ctx, func(ctx context.Context) error {
			if err := r.produce(ctx); err != nil {
				return err
			}
			r.received.start = r.sent.start + r.timerDelay()
			return r.awaitDeliveries(ctx)
		})
	})
	if err != nil || r.pops {
		return err
	}
	return r.readBack(ctx)
}

func (r *run) timers(ctx context.Context) error {
	// A whole second, since RocketMQ fires only on those.
	due := time.Now().Add(r.Duration + r.Delay + time.Second).Truncate(time.Second)
	r.commonDue = due.Sub(r.epoch)
	if err := r.measure(ctx, "schedule", &r.sent, r.produce); err != nil {
		return err
	}
	if r.now() > r.commonDue {
		return errors.New("the timers fell due before all were scheduled: set a longer delay")
	}
	err := r.measure(ctx, "fire", &r.received, func(ctx context.Context) error {
		r.received.start = r.commonDue
		return r.withConsumers(ctx, r.awaitDeliveries)
	})
	if err != nil {
		return err
	}
	return r.readBack(ctx)
}

// fill stores a backlog and waits until it can all be read.
func (r *run) fill(ctx context.Context) error {
	defer r.watch("fill", &r.sent, nil)()
	if err := r.produce(ctx); err != nil {
		return err
	}
	if err := r.awaitIndexed(ctx); err != nil || r.Filled == nil {
		return err
	}
	return r.Filled()
}
