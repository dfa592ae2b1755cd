//go:build linux

package main

import (
	"fmt"
	"slices"
	"syscall"
)

// fault injures a healthy cluster. Afterwards links heal, paused nodes go on and dead ones start again.
type fault struct {
	name, title string
	inflict     func(*scene)
}

func allFaults() []fault {
	return []fault{
		{"kill-master", "kill -9 of the master, while another node leads the controller", func(s *scene) {
			s.makeMaster(s.oneOf(s.allBut(s.before.leader)))
			s.failOver(func() { s.cutPower(s.before.master) })
		}},
		{"kill-leader-master", "kill -9 of a master that also leads the controller", func(s *scene) {
			s.makeMaster(s.before.leader)
			s.failOver(func() { s.cutPower(s.before.master) })
		}},
		{"pause-master", "SIGSTOP of the master, which wakes up deposed", func(s *scene) {
			s.makeMaster(s.oneOf(s.nodes))
			s.failOver(func() { s.pause(s.before.master) })
		}},
		{"isolate-master", "a master that clients can reach and its peers cannot", func(s *scene) {
			s.makeMaster(s.oneOf(s.nodes))
			s.failOver(func() { s.isolate(s.before.master) })
		}},
		{"kill-truncating", "an isolated master returns, and loses power as it drops its tail", func(s *scene) {
			s.makeMaster(s.before.leader)
			s.failOver(func() { s.isolate(s.before.master) })
			s.killWhileTruncating(s.before.master)
		}},
		{"restart-master", "the master loses power and is back at once", func(s *scene) { s.cutPower(s.before.master) }},
		{"wipe-master", "the master is back at once with an empty store", func(s *scene) { s.wipe(s.before.master) }},
		{"kill-follower", "a follower loses power", func(s *scene) {
			s.cutPower(s.oneOf(s.before.followers))
			s.awaitWrites()
		}},
		{"wipe-follower", "a follower comes back with an empty store", func(s *scene) { s.wipe(s.oneOf(s.before.followers)) }},
		{"cut-link", "the master and one follower cannot reach each other", func(s *scene) {
			s.network.sever(s.before.master.hidden, s.oneOf(s.before.followers).hidden)
			s.awaitWrites()
		}},
		{"stale-follower", "a follower falls out of sync, and returns as the master dies", func(s *scene) {
			s.isolate(s.oneOf(s.before.followers))
			s.awaitWrites()
			s.cutPower(s.before.master)
			s.network.heal()
			s.awaitWrites()
		}},
		{"kill-majority", "two nodes lose power, and the third must refuse writes", func(s *scene) {
			survivor := s.oneOf(s.nodes)
			s.cutPower(s.allBut(survivor)...)
			s.awaitRefusal(survivor)
		}},
		{"kill-all", "all lose power, and the master comes back last", func(s *scene) {
			s.cutPower(s.nodes...)
			s.restart(s.before.followers...)
			s.awaitWrites()
		}},
		{"transfer", "apogee cluster transfer", func(s *scene) {
			s.failOver(func() { s.transfer(s.oneOf(s.before.followers)) })
		}},
		{"stop-master", "SIGTERM to the master", func(s *scene) {
			s.failOver(func() { s.signal(s.before.master, syscall.SIGTERM) })
			s.do(s.before.master.Stop)
		}},
	}
}

func chooseFaults(names []string) ([]fault, error) {
	faults := allFaults()
	for _, name := range names {
		if !slices.ContainsFunc(faults, func(f fault) bool { return f.name == name }) {
			return nil, fmt.Errorf("there is no fault %q; --help lists them", name)
		}
	}
	return slices.DeleteFunc(faults, func(f fault) bool { return len(names) > 0 && !slices.Contains(names, f.name) }), nil
}
