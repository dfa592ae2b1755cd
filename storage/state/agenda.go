package state

import (
	"container/heap"
	"iter"
)

// agendum is a lite topic that has something for a reader.
type agendum struct {
	due     int64 // when its deliveries come back if it is hidden, and otherwise since when it has waited
	queueID int32
	hidden  bool
}

// agenda is a heap by due time. It spares a receive from looking at the many lite topics that have nothing.
type agenda struct {
	items  []agendum
	places map[int32]int32
}

func (a *agenda) has(queueID int32) bool {
	_, ok := a.places[queueID]
	return ok
}

func (a *agenda) put(item agendum) (changed bool) {
	place, ok := a.places[item.queueID]
	switch {
	case !ok:
		if a.places == nil {
			a.places = map[int32]int32{}
		}
		place, a.items = int32(len(a.items)), append(a.items, item)
		a.places[item.queueID] = place
	case a.items[place] == item:
		return false
	}
	a.items[place] = item
	heap.Fix(a, int(place))
	return true
}

func (a *agenda) remove(queueID int32) {
	const keptWhenEmpty = 64
	if place, ok := a.places[queueID]; ok {
		heap.Remove(a, int(place))
		if len(a.items) == 0 && cap(a.items) > keptWhenEmpty {
			*a = agenda{}
		}
	}
}

// until yields the items that are due by a time. It goes down the heap level by level, so the longest due come early.
func (a *agenda) until(time int64) iter.Seq[agendum] {
	return func(yield func(agendum) bool) {
		for places := append(make([]int, 0, 128), 0); len(places) > 0; places = places[1:] {
			if i := places[0]; i < len(a.items) && a.items[i].due <= time {
				if !yield(a.items[i]) {
					return
				}
				places = append(places, 2*i+1, 2*i+2)
			}
		}
	}
}

func (a *agenda) Len() int { return len(a.items) }

func (a *agenda) Less(i, j int) bool { return a.items[i].due < a.items[j].due }

func (a *agenda) Swap(i, j int) {
	a.items[i], a.items[j] = a.items[j], a.items[i]
	a.places[a.items[i].queueID], a.places[a.items[j].queueID] = int32(i), int32(j)
}

func (a *agenda) Push(any) { panic("an agenda grows by put") }

func (a *agenda) Pop() any {
	last := len(a.items) - 1
	delete(a.places, a.items[last].queueID)
	a.items = a.items[:last]
	return nil
}
