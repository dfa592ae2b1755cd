package load

import (
	"cmp"
	"fmt"
	"slices"
)

// Audit compares what consumers got with what producers were promised.
type Audit struct {
	Expected   int64 `json:"expected"`   // messages that had to be delivered
	Lost       int64 `json:"lost"`       // acknowledged, but never delivered intact
	Duplicated int64 `json:"duplicated"` // delivered again, or popped again while invisible
	Reordered  int64 `json:"reordered"`  // not where it was acknowledged, or ahead of one acknowledged before it was sent
	Damaged    int64 `json:"damaged"`    // not as any producer sent it
	Forbidden  int64 `json:"forbidden"`  // rolled back, never committed or filtered out, yet delivered
	Early      int64 `json:"early"`      // a timer that came before its time
	Revived    int64 `json:"revived"`    // popped again after its ack
	Stalled    int64 `json:"stalled"`    // stored, but a held pull did not wake for it
}

func (a Audit) clean() bool { return a == Audit{Expected: a.Expected} }

func (a Audit) String() string {
	text := fmt.Sprintf("%d lost, %d duplicated, %d reordered, %d damaged", a.Lost, a.Duplicated, a.Reordered, a.Damaged)
	for _, rare := range []struct {
		count int64
		what  string
	}{{a.Forbidden, "wrongly delivered"}, {a.Early, "early"}, {a.Revived, "revived after an ack"}, {a.Stalled, "stalled behind a held pull"}} {
		if rare.count > 0 {
			text += fmt.Sprintf(", %d %s", rare.count, rare.what)
		}
	}
	return text
}

// sighting is a message as a pull returned it.
type sighting struct {
	id     messageID
	offset int64
}

// fateOf is the fate of the message's send, as far as the scenario's consumers are concerned.
func (r *run) fateOf(id messageID) fate {
	if r.filter != nil && id.class() != '0' {
		return withdrawn
	}
	producer, sequence := id.split()
	return r.producers[producer].sends[sequence/r.Batch].fate
}

// eachExpected visits the messages that must be delivered.
func (r *run) eachExpected(visit func(producer, sequence int)) {
	for _, p := range r.producers {
		for sequence := range len(p.sends) * r.Batch {
			if r.fateOf(newMessageID(p.number, sequence)) == acknowledged {
				visit(p.number, sequence)
			}
		}
	}
}

func (r *run) expected() (n int64) {
	r.eachExpected(func(int, int) { n++ })
	return n * int64(r.Groups)
}

type auditor struct {
	*run
	Audit
	seen [][]bool // by producer and sequence
}

// audit may be called only while no producer or consumer runs.
func (r *run) audit() Audit {
	a := auditor{run: r}
	for _, p := range r.producers {
		a.Reordered += p.reordered
	}
	for group := range r.Groups {
		a.checkGroup(group)
	}
	return a.Audit
}

func (a *auditor) checkGroup(group int) {
	a.seen = nil
	for _, p := range a.producers {
		a.seen = append(a.seen, make([]bool, len(p.sends)*a.Batch))
	}
	for _, b := range a.brokers {
		for i, sentTo := range b.queues {
			a.checkQueue(b.reads[group*len(b.queues)+i], sentTo)
		}
	}
	a.checkPops()
	a.eachExpected(func(producer, sequence int) {
		if a.Expected++; !a.seen[producer][sequence] {
			a.Lost++
		}
	})
}

func (a *auditor) wasSent(id messageID) bool {
	producer, sequence := id.split()
	return producer < len(a.seen) && sequence < len(a.seen[producer])
}

// see notes a delivery, and tells whether it is the first of a message that may be delivered.
func (a *auditor) see(id messageID) bool {
	producer, sequence := id.split()
	switch {
	case !a.wasSent(id):
		a.Damaged++
	case a.fateOf(id) == withdrawn:
		a.Forbidden++
	case a.seen[producer][sequence]:
		a.Duplicated++
	default:
		a.seen[producer][sequence] = true
		return true
	}
	return false
}

// checkQueue holds a broker to the offsets that it acknowledged, and not to the order of sending:
// RocketMQ stores the pipelined sends of one connection on several threads.
func (a *auditor) checkQueue(q, sentTo *queue) {
	a.Damaged += q.damaged
	a.Early += q.early
	last := int64(-1)
	for _, s := range q.sightings {
		if !a.see(s.id) {
			continue
		}
		producer, sequence := s.id.split()
		p, i := a.producers[producer], sequence/a.Batch
		hasPlace := a.kind == plain && p.sends[i].fate == acknowledged
		strayed := !a.sendsOverGRPC() && p.broker.queues[p.queueOf(i)] != sentTo // over gRPC the server picks the queue
		if s.offset <= last || strayed || hasPlace && s.offset != p.sends[i].offset+int64(sequence%a.Batch) {
			a.Reordered++
		}
		last = s.offset
	}
	for _, id := range q.stalled {
		if a.wasSent(id) && a.fateOf(id) == acknowledged {
			a.Stalled++
		}
	}
}

// checkPops follows each message through its deliveries. One whose last ack was withheld is lost.
func (a *auditor) checkPops() {
	var all []delivery
	for _, p := range a.poppers {
		all = append(all, p.deliveries...)
		a.Damaged += p.damaged
	}
	slices.SortStableFunc(all, func(x, y delivery) int { return cmp.Or(cmp.Compare(x.id, y.id), cmp.Compare(x.at, y.at)) })
	for i, d := range all {
		switch isLast := i == len(all)-1 || all[i+1].id != d.id; {
		case isLast:
			if d.receipt != ackWithheld {
				a.see(d.id)
			}
		case all[i+1].at < d.hiddenTil:
			a.Duplicated++
		case d.receipt == ackBinding:
			a.Revived++
		}
	}
}
