//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// scene is one fault, from a healthy cluster to the next. After a step has failed, the others do nothing.
type scene struct {
	*cluster
	ctx      context.Context
	workload *workload
	random   *rand.Rand
	fault    string
	outcome  *outcome

	before roles
	paused []*node
	err    error
}

func (s *scene) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *scene) play(f fault) error {
	s.settle()
	if s.err != nil {
		return s.err
	}
	f.inflict(s)
	s.network.heal()
	for _, n := range s.paused {
		s.signal(n, syscall.SIGCONT)
	}
	s.restart(s.nodes...)
	s.awaitWrites()
	s.settle()
	s.do(func() error {
		return await(s.ctx, "every name server to name the master", func() error {
			r, err := s.awaitHealth(s.ctx)
			for _, n := range s.nodes {
				if routed, failed := s.routedMaster(s.ctx, n); err == nil && routed != r.master.broker {
					err = errors.Join(fmt.Errorf("%s names %q and not %s", n.namesrv, routed, r.master.broker), failed)
				}
			}
			return err
		})
	})
	return s.err
}

// settle waits until the cluster is whole and the load is flowing.
func (s *scene) settle() {
	const enough = 100
	s.do(func() error {
		start := s.workload.acknowledged.Load()
		err := await(s.ctx, "the load to flow", func() error {
			if done := s.workload.acknowledged.Load() - start; done < enough {
				return fmt.Errorf("%d sends were acknowledged", done)
			}
			return nil
		})
		if err == nil {
			s.before, err = s.awaitHealth(s.ctx)
		}
		return err
	})
}

func (s *scene) oneOf(nodes []*node) *node { return nodes[s.random.IntN(len(nodes))] }

func (s *scene) allBut(one *node) []*node {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return n == one })
}

func (s *scene) makeMaster(n *node) {
	if n != s.before.master {
		s.transfer(n)
		s.settle()
	}
}

func (s *scene) transfer(to *node) {
	s.do(func() error {
		return await(s.ctx, "a transfer", func() error {
			r, err := s.awaitHealth(s.ctx)
			if err == nil && r.master != to {
				_, err = s.call(s.ctx, r.master.broker, command(remoting.TransferMaster, "to", to.broker))
			}
			return err
		})
	})
}

func (s *scene) isolate(n *node) {
	for _, other := range s.allBut(n) {
		s.network.sever(n.hidden, other.hidden)
	}
}

func (s *scene) signal(n *node, signal syscall.Signal) {
	s.do(func() error { return syscall.Kill(n.PID(), signal) })
}

func (s *scene) pause(n *node) {
	s.paused = append(s.paused, n)
	s.signal(n, syscall.SIGSTOP)
}

// cutPower kills the nodes together, and drops writes that they had not synced.
func (s *scene) cutPower(nodes ...*node) {
	for _, n := range nodes {
		if n.running() {
			s.signal(n, syscall.SIGKILL)
		}
	}
	for _, n := range nodes {
		s.do(func() error {
			n.Kill()
			damaged, err := cutPower(n.store+journalSuffix, s.random)
			s.outcome.unsynced += damaged
			return err
		})
	}
}

func (s *scene) wipe(n *node) {
	s.cutPower(n)
	s.do(func() error { return os.RemoveAll(n.store) })
}

func (s *scene) restart(nodes ...*node) {
	for _, n := range nodes {
		if !n.running() {
			s.do(n.saveLog)
			s.do(func() error { return n.Restart(s.ctx) })
		}
	}
}

// killWhileTruncating lets an isolated master back in, and cuts its power a few changes into dropping its tail.
func (s *scene) killWhileTruncating(n *node) {
	const mostChanges = 16
	tripwire := n.store + tripwireSuffix
	s.do(func() error { return os.WriteFile(tripwire, fmt.Append(nil, 1+s.random.IntN(mostChanges)), 0o600) })
	logged := len(n.Logs())
	s.network.heal()
	s.do(func() error {
		return await(s.ctx, "the former master to rejoin", func() error {
			if logs := n.Logs(); n.running() && !strings.Contains(logs[min(logged, len(logs)):], "following the master") {
				return errors.New("it has not")
			}
			return nil
		})
	})
	if !n.running() {
		s.outcome.cutsKilled++
	}
	s.cutPower(n)
	s.do(func() error { return os.Remove(tripwire) })
}

// failOver times how long after an injury the other nodes' name servers give out a master that takes a send.
func (s *scene) failOver(injure func()) {
	began := time.Now()
	injure()
	s.do(func() error {
		err := await(s.ctx, "a new writable master", func() (err error) {
			var routed string
			for _, n := range s.before.followers {
				if routed, err = s.routedMaster(s.ctx, n); err != nil || routed == s.before.master.broker {
					return errors.Join(fmt.Errorf("%s names %q", n.namesrv, routed), err)
				}
			}
			return s.workload.probe(s.ctx, routed)
		})
		s.outcome.failovers[s.fault] = append(s.outcome.failovers[s.fault], time.Since(began))
		return err
	})
}

func (s *scene) awaitWrites() {
	s.do(func() error {
		return await(s.ctx, "a send to be acknowledged", func() (failures error) {
			for _, n := range s.nodes {
				if n.running() {
					err := s.workload.probe(s.ctx, n.broker)
					if failures = errors.Join(failures, err); err == nil {
						return nil
					}
				}
			}
			return failures
		})
	})
}

func (s *scene) awaitRefusal(n *node) {
	s.do(func() error {
		return await(s.ctx, "a refusal that names the cause", func() error {
			switch err := s.workload.probe(s.ctx, n.broker); {
			case err == nil:
				s.workload.history.violate("%s acknowledged a send without a majority", n.broker)
			case !strings.Contains(err.Error(), "no majority"):
				return err
			}
			return nil
		})
	})
}
