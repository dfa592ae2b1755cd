package state

import (
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/apogee-mq/apogee/messages/varint"
)

// Never is later than any time.
const Never = math.MaxInt64

// Delivery is a popped message that has not been acknowledged. Times are in epoch milliseconds.
type Delivery struct {
	Offset    int64
	PoppedAt  int64
	VisibleAt int64
	Retries   int32 // the attempts that were used up before this one
	Suspended bool  // handed back without using up this attempt
	acked     bool  // but behind one of its whole batch that is not
}

// NextRetries is what Retries becomes when the message is delivered again.
func (d Delivery) NextRetries() int32 {
	if d.Suspended || d.Retries == math.MaxInt32 {
		return d.Retries
	}
	return d.Retries + 1
}

const deliveriesPerPage = 256

// unacked is one queue's deliveries by offset. Pages keep a removal short, and let the search for visible ones skip most.
type unacked struct {
	pages []deliveryPage // none is empty
	count int
}

type deliveryPage struct {
	deliveries []Delivery
	earliest   int64 // of their VisibleAt
}

// add takes a delivery above all the others.
func (u *unacked) add(d Delivery) {
	if n := len(u.pages); n == 0 || len(u.pages[n-1].deliveries) == deliveriesPerPage {
		u.pages = append(u.pages, deliveryPage{earliest: Never})
	}
	p := &u.pages[len(u.pages)-1]
	p.deliveries, p.earliest = append(p.deliveries, d), min(p.earliest, d.VisibleAt)
	u.count++
}

// seek finds the first delivery at or above an offset. page is len(u.pages) if there is none.
func (u *unacked) seek(offset int64) (page, i int, exact bool) {
	page = sort.Search(len(u.pages), func(n int) bool {
		held := u.pages[n].deliveries
		return held[len(held)-1].Offset >= offset
	})
	if page == len(u.pages) {
		return page, 0, false
	}
	held := u.pages[page].deliveries
	i = sort.Search(len(held), func(n int) bool { return held[n].Offset >= offset })
	return page, i, held[i].Offset == offset
}

func (u *unacked) get(offset int64) (Delivery, bool) {
	if page, i, ok := u.seek(offset); ok {
		return u.pages[page].deliveries[i], true
	}
	return Delivery{}, false
}

// replace changes a delivery that is there.
func (u *unacked) replace(d Delivery) {
	page, i, _ := u.seek(d.Offset)
	p := &u.pages[page]
	was := p.deliveries[i].VisibleAt
	p.deliveries[i], p.earliest = d, min(p.earliest, d.VisibleAt)
	p.lost(was)
}

func (u *unacked) remove(offset int64) {
	if page, i, ok := u.seek(offset); ok {
		u.removeAt(page, i)
	}
}

func (u *unacked) removeAt(page, i int) {
	p := &u.pages[page]
	was := p.deliveries[i].VisibleAt
	u.count--
	switch {
	case len(p.deliveries) == 1:
		u.pages = slices.Delete(u.pages, page, page+1)
		return
	case i == 0:
		p.deliveries = p.deliveries[1:]
	default:
		p.deliveries = slices.Delete(p.deliveries, i, i+1)
	}
	if len(p.deliveries) == 4 { // a few stragglers must not pin a whole page
		p.deliveries = slices.Clone(p.deliveries)
	}
	p.lost(was)
}

// lost keeps earliest exact after a delivery has given up a time.
func (p *deliveryPage) lost(visibleAt int64) {
	if visibleAt != p.earliest {
		return
	}
	p.earliest = Never
	for _, d := range p.deliveries {
		if p.earliest = min(p.earliest, d.VisibleAt); p.earliest == visibleAt {
			return
		}
	}
}

func (u *unacked) removeBelow(offset int64) {
	whole, _, _ := u.seek(offset)
	for _, p := range u.pages[:whole] {
		u.count -= len(p.deliveries)
	}
	u.pages = slices.Delete(u.pages, 0, whole)
	for u.count > 0 && u.pages[0].deliveries[0].Offset < offset {
		u.removeAt(0, 0)
	}
}

// visible yields the deliveries from an offset on that are visible at a time. [Never] gives all of them.
func (u *unacked) visible(from, at int64) iter.Seq[Delivery] {
	return func(yield func(Delivery) bool) {
		first, _, _ := u.seek(from)
		for _, p := range u.pages[first:] {
			if p.earliest > at {
				continue
			}
			for _, d := range p.deliveries {
				if d.Offset >= from && d.VisibleAt <= at && !yield(d) {
					return
				}
			}
		}
	}
}

func (u *unacked) earliest() int64 {
	earliest := int64(Never)
	for _, p := range u.pages {
		earliest = min(earliest, p.earliest)
	}
	return earliest
}

// save writes runs of consecutive deliveries that are otherwise alike, as those of one pop are.
func (u *unacked) save(w *varint.Writer) {
	var previous Delivery
	for _, p := range u.pages {
		for rest := p.deliveries; len(rest) > 0; {
			d, n := rest[0], 1
			for like := d; n < len(rest); n++ {
				if like.Offset++; rest[n] != like {
					break
				}
			}
			w.Int(int64(n), d.Offset-previous.Offset, d.PoppedAt-previous.PoppedAt, d.VisibleAt-previous.VisibleAt, int64(d.Retries), boolInt(d.Suspended), boolInt(d.acked))
			previous, rest = d, rest[n:]
		}
	}
	w.Int(0)
}

func (u *unacked) restore(r *varint.Reader) {
	var d Delivery
	for n := r.Int(); n > 0; n = r.Int() {
		d = Delivery{d.Offset + r.Int(), d.PoppedAt + r.Int(), d.VisibleAt + r.Int(), int32(r.Int()), r.Int() != 0, r.Int() != 0}
		for like := d; like.Offset < d.Offset+min(n, deliveriesPerPage); like.Offset++ {
			u.add(like)
		}
	}
}
