package replication

import (
	"maps"
	"slices"
	"time"
)

// Followers is what a master knows of the other replicas. The zero value knows of none.
type Followers struct {
	end    int64 // of the master's log
	byName map[string]*follower
}

type follower struct {
	addr      string
	connected bool
	end       int64
	// It has been due to reach owed since owedSince. stalledAt is when that was last seen to take too long.
	owed                 int64
	owedSince, stalledAt time.Time
}

func (fs *Followers) named(node string) *follower {
	if fs.byName[node] == nil {
		if fs.byName == nil {
			fs.byName = map[string]*follower{}
		}
		fs.byName[node] = &follower{}
	}
	return fs.byName[node]
}

// Wrote notes where the master's log ends.
func (fs *Followers) Wrote(end int64) { fs.end = end }

// Acknowledged notes how much of the log a follower has. After it has reconnected that may be less than before.
func (fs *Followers) Acknowledged(node, addr string, end int64) {
	f := fs.named(node)
	f.addr, f.connected, f.end = addr, true, end
}

// Lost notes that a follower's connection has ended. What it acknowledged still counts.
func (fs *Followers) Lost(node string) {
	if f := fs.byName[node]; f != nil {
		f.connected = false
	}
}

// Have counts the followers that have the log up to a position.
func (fs *Followers) Have(position int64) (n int) {
	for _, f := range fs.byName {
		if f.end >= position {
			n++
		}
	}
	return n
}

// Near counts the connected followers that are no more than gap bytes short of a position.
func (fs *Followers) Near(position, gap int64) (n int) {
	for _, f := range fs.byName {
		if f.connected && position-f.end <= gap {
			n++
		}
	}
	return n
}

// Progress lists the followers by name.
func (fs *Followers) Progress(inSync func(Progress) bool) []Progress {
	var all []Progress
	for _, node := range slices.Sorted(maps.Keys(fs.byName)) {
		f := fs.byName[node]
		p := Progress{Node: node, Addr: f.addr, Connected: f.connected, End: f.end, Lag: max(fs.end-f.end, 0)}
		p.InSync = inSync(p)
		all = append(all, p)
	}
	return all
}
