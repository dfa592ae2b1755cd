package index

import (
	"bytes"
	"iter"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// KeyKind is which of a message's properties a key comes from.
type KeyKind uint8

// The kinds of key.
const (
	UserKey KeyKind = iota
	UniqueKey
	Tag
	// Aside is any key of a kept message, or that of a send mark. Neither belongs among messages in order of time.
	Aside
)

const (
	postingSize   = 8 // hash, position within the run
	memoryBuckets = 1 << 15
	linksPerPage  = 1 << 12
)

// KeysOf yields every key by which a message can be found.
func KeysOf(properties record.Properties) iter.Seq2[KeyKind, []byte] {
	return func(yield func(KeyKind, []byte) bool) {
		for name, value := range properties.All() {
			switch string(name) {
			case record.PropertyUniqKey:
				if !yield(UniqueKey, value) {
					return
				}
			case record.PropertyTags:
				if !yield(Tag, value) {
					return
				}
			case record.PropertyKeys:
				for len(value) > 0 {
					var key []byte
					if key, value, _ = bytes.Cut(value, []byte(" ")); len(key) > 0 && !yield(UserKey, key) {
						return
					}
				}
			}
		}
	}
}

func keyHash(topicID uint32, kind KeyKind, key []byte) uint32 {
	return uint32(xxhash.Sum64(key)) ^ (topicID<<2|uint32(kind))*0x9E3779B1
}

// Keys finds messages by key.
type Keys struct{ *Series[*keyRun] }

// OpenKeys opens the index in a directory.
func OpenKeys(o Options, dir string) (Keys, error) {
	series, err := OpenSeries(o, dir, func(start int64) *keyRun { return &keyRun{start: start} })
	return Keys{series}, err
}

// link is a posting, chained to the one before it in its bucket. Links count from 1.
type link struct{ hash, at, previous uint32 }

type keyRun struct {
	start int64
	heads [memoryBuckets]uint32
	pages []*[linksPerPage]link // so that growing copies nothing
	count uint32
}

func (r *keyRun) Len() int { return int(r.count) }

func (r *keyRun) link(n uint32) *link { return &r.pages[(n-1)/linksPerPage][(n-1)%linksPerPage] }

func (r *keyRun) Add(b *commitlog.Batch) {
	for e := range b.Entries() {
		switch e.Kind() {
		case entry.Message:
			for kind, key := range KeysOf(e.Record().Properties()) {
				r.post(keyHash(e.TopicID(), kind, key), e.Position)
			}
		case entry.Kept:
			for _, key := range KeysOf(e.Record().Properties()) {
				r.post(keyHash(e.TopicID(), Aside, key), e.Position)
			}
		case entry.SendMark:
			r.post(keyHash(e.TopicID(), Aside, e.MarkedKey()), e.Position)
		}
	}
}

func (r *keyRun) post(hash uint32, position int64) {
	if r.count%linksPerPage == 0 {
		r.pages = append(r.pages, new([linksPerPage]link))
	}
	r.count++
	*r.link(r.count) = link{hash, uint32(position - r.start), r.heads[hash%memoryBuckets]}
	r.heads[hash%memoryBuckets] = r.count
}

// Encode sorts the postings into buckets, in log order within each, after a table of where each bucket starts.
func (r *keyRun) Encode() []byte {
	buckets := uint32(1) << bits.Len32(r.count/32)
	next := make([]uint32, buckets+1)
	for n := range r.count {
		next[r.link(n+1).hash&(buckets-1)+1]++
	}
	b := le.AppendUint32(make([]byte, 0, 4+4*len(next)+int(r.count)*postingSize), buckets)
	for i := range next {
		if i > 0 {
			next[i] += next[i-1]
		}
		b = le.AppendUint32(b, next[i])
	}
	postings := b[len(b):cap(b)]
	for n := range r.count {
		l := r.link(n + 1)
		slot := &next[l.hash&(buckets-1)]
		le.PutUint64(postings[*slot*postingSize:], uint64(l.at)<<32|uint64(l.hash))
		*slot++
	}
	return b[:cap(b)]
}

// Candidates yields, newest run first, the ascending positions of the messages that may have a key.
// It passes over runs that were stored outside a span of time.
func (k Keys) Candidates(topicID uint32, kind KeyKind, key []byte, within Span) iter.Seq2[[]int64, error] {
	hash := keyHash(topicID, kind, key)
	return func(yield func([]int64, error) bool) {
		for _, run := range slices.Backward(k.Runs(within.Start, within.End)) {
			if run.EndTime < within.StartTime || run.StartTime <= within.EndTime && !yield(candidates(run, hash)) {
				return
			}
		}
	}
}

func candidates(run *Run[*keyRun], hash uint32) (positions []int64, err error) {
	err = run.Visit(func(r *keyRun) {
		positions = nil
		for n := r.heads[hash%memoryBuckets]; n > 0; n = r.link(n).previous {
			if l := r.link(n); l.hash == hash {
				positions = append(positions, run.Start+int64(l.at))
			}
		}
		slices.Reverse(positions)
	}, func(f *File) error {
		positions = nil
		buckets, err := f.count()
		if err != nil {
			return err
		}
		bounds, err := f.View(4+4*(int(hash)&(buckets-1)), 8)
		if err != nil {
			return err
		}
		from, to := int(le.Uint32(bounds)), int(le.Uint32(bounds[4:]))
		postings, err := f.View(4+4*(buckets+1)+from*postingSize, (to-from)*postingSize)
		for ; len(postings) > 0; postings = postings[postingSize:] {
			if le.Uint32(postings) == hash {
				positions = append(positions, run.Start+int64(le.Uint32(postings[4:])))
			}
		}
		return err
	})
	return slices.Compact(positions), err
}
