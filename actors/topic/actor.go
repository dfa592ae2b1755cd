package topic

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/spawn"
	"github.com/apogee-mq/apogee/storage/state"
)

// MaxCreating is how many topics may be waiting for their creation on first use.
const MaxCreating = 4096

// sweepGap is the least time between two passes over the holds, each of which visits them all.
const sweepGap = 10 * time.Millisecond

type (
	arrived         []int32 // the queues that got messages
	anythingChanged struct{}
	askerLeft       struct{}
	created         struct{ err error }
)

type tableVersion struct{ generation, revision uint64 }

// topicActor's work is bounded by admission. A restart makes its holds look again,
// and fails the sends that wait for the topic's creation.
type topicActor struct {
	directory *Directory
	handle    *Handle
	self      *supervise.Ref
	known     *state.Topic
	knownAt   tableVersion
	router    router
	holds     holds
	askers    askers
	waiting   []*messages.Produce // for the topic's creation
	deduper   *deduper            // nil until the topic has had a window
}

func (a *topicActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *messages.Produce:
		a.produce(m)
		return
	case *messages.Hold:
		a.hold(m)
		return
	case landed:
		m.deduper.land(m)
		a.retireIfUnused()
	case arrived:
		a.resume(a.holds.takeQueues(m))
	case created:
		a.release(m.err)
		a.retireIfUnused()
	case anythingChanged:
		a.resume(a.holds.takeAll())
		a.retireIfUnused()
	case askerLeft:
		a.self.WakeBy(time.Now().Add(sweepGap))
	case supervise.Wake:
		a.expireHolds()
		a.retireIfUnused()
	case *actor.Restarting, *actor.Stopping:
		a.resume(a.holds.takeAll())
		a.release(supervise.ErrRestarting)
		if a.deduper != nil {
			a.deduper.fail(supervise.ErrRestarting)
		}
	}
	if a.holds.empty() {
		a.directory.setHolding(a.handle, false)
	}
}

// topic asks the table only after a change, since the table is locked while a batch is applied.
func (a *topicActor) topic() *state.Topic {
	store := a.directory.journal.Store()
	if now := (tableVersion{store.Number, store.Topics.Revision()}); a.known == nil || a.knownAt != now {
		a.known, a.knownAt = store.Topics.Named(a.handle.name), now
	}
	return a.known
}

func (a *topicActor) produce(p *messages.Produce) {
	topic := a.topic()
	if topic != nil && len(a.waiting) == 0 {
		a.forward(p, topic)
		return
	}
	// Later sends wait behind the first, to stay in order.
	if a.waiting = append(a.waiting, p); len(a.waiting) > 1 {
		return
	}
	d, self, name, template, queues := a.directory, a.self, a.handle.name, p.Template, p.TemplateQueues
	if d.creating.Add(1) > MaxCreating {
		d.creating.Add(-1)
		self.Send(created{remoting.Errorf(remoting.ServiceNotAvailable, "the limit of %d topics being created at once is reached; try again", MaxCreating)})
		return
	}
	go func() {
		defer d.creating.Add(-1)
		self.Send(created{d.create(name, template, queues)})
	}()
}

func (a *topicActor) release(err error) {
	waiting, topic := a.waiting, a.topic()
	if a.waiting = nil; err == nil && topic == nil {
		err = remoting.Errorf(remoting.TopicNotExist, "topic %s was deleted", a.handle.name)
	}
	for _, p := range waiting {
		if err != nil {
			p.Fail(err)
		} else {
			a.forward(p, topic)
		}
	}
}

func (a *topicActor) forward(p *messages.Produce, topic *state.Topic) {
	switch err := a.router.route(p, topic, a.directory.config().BrokerPermission); {
	case err != nil:
		p.Fail(err)
	case len(p.Entries) == 0:
		p.Finish(nil) // each send carries its own refusal
	case topic.DedupWindow() > 0 || !a.deduper.idle():
		if a.deduper == nil {
			a.deduper = &deduper{self: a.self, journal: a.directory.journal}
		}
		a.deduper.add(p, topic)
	default:
		a.directory.journal.Append(&p.Append)
	}
}

func (a *topicActor) hold(h *messages.Hold) {
	// Before looking: dispatch changes the tables first and reads this second, so one of us sees the other.
	a.directory.setHolding(a.handle, true)
	if h.Ready() || h.Abandoned() || a.directory.Draining() {
		spawn.Go(h.Resume)
		a.self.WakeBy(time.Now().Add(time.Second)) // to retire, if the topic does not exist
		return
	}
	a.holds.add(h)
	a.askers.add(h.Asker, func() { a.self.Send(askerLeft{}) })
	a.self.WakeBy(h.Until)
}

func (a *topicActor) expireHolds() {
	now := time.Now()
	expired, next := a.holds.takeExpired(now)
	a.resume(expired)
	if !a.holds.empty() {
		a.self.WakeBy(now.Add(max(next.Sub(now), sweepGap)))
	}
}

func (a *topicActor) retireIfUnused() {
	if a.holds.empty() && len(a.waiting) == 0 && a.deduper.idle() && a.topic() == nil {
		a.directory.remove(a.handle)
		a.self.Retire()
	}
}

// resume shares few goroutines among many holds, since each would grow a stack of several times the hold's size.
func (a *topicActor) resume(holds []*messages.Hold) {
	const mostAtOnce = 1024
	for _, h := range holds {
		a.askers.remove(h.Asker)
	}
	for first := range min(len(holds), mostAtOnce) {
		spawn.Go(func() {
			for i := first; i < len(holds); i += mostAtOnce {
				holds[i].Resume()
			}
		})
	}
}
