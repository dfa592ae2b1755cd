package load

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// Chaos is what crashing actors did.
type Chaos struct {
	Crashes  map[string]int `json:"crashes"`  // by kind of actor
	Restarts int            `json:"restarts"` // one crash may restart several actors
	Recovery *Percentiles   `json:"recoveryMs,omitempty"`
}

type crasher struct {
	*run
	Chaos
	recovery histogram
}

// startChaos crashes actors until ctx ends, and calls abort if that goes wrong. Then finish gives the outcome.
func (r *run) startChaos(ctx context.Context, abort func(error)) (finish func() error) {
	if !r.Chaos {
		return func() error { return nil }
	}
	c := &crasher{run: r, Crashes: map[string]int{}, recovery: newHistogram()}
	done := make(chan error)
	go func() {
		var err error
		for err == nil && sleep(ctx, 50*time.Millisecond+rand.N(400*time.Millisecond)) == nil {
			err = c.crashOne(ctx, r.brokers[rand.N(len(r.brokers))])
		}
		if err != nil {
			abort(err)
		}
		done <- err
	}()
	return func() error {
		err := <-done
		if len(c.Crashes) > 0 {
			c.Recovery, r.result.Chaos = c.recovery.percentiles(), &c.Chaos
		} else if err == nil {
			err = errors.New("sending ended before any actor was crashed")
		}
		return err
	}
}

// crashOne times a crash until the tree is whole, routes are served and a send is acknowledged again.
// The end of sending cuts short only the wait for that send.
func (c *crasher) crashOne(sending context.Context, b *broker) error {
	ctx := context.WithoutCancel(sending)
	before, err := c.actors(ctx, b)
	if err != nil {
		return err
	}
	kind, name := pickVictim(before)
	if name == "" {
		return errors.New("the broker lists no actor that can be crashed")
	}
	start := c.now()
	_, err = c.call(ctx, b.addr, fmt.Sprintf("crashing %q", name), remoting.Command{Code: remoting.CrashActor, Fields: map[string]string{"name": name}})
	if err != nil {
		return err
	}
	c.Crashes[kind]++
	await := func(what string, done func() bool) error {
		for !done() {
			if c.now()-start > c.Timeout {
				return fmt.Errorf("%s %s after %q was crashed", what, c.Timeout, name)
			}
			time.Sleep(time.Millisecond)
		}
		return nil
	}

	restarts := 0
	err = await("the actors were not all running again", func() bool {
		after, err := c.actors(ctx, b)
		restarts = restartsBetween(before, after)
		return err == nil && restarts > 0
	})
	if c.Restarts += restarts; err != nil {
		return err
	}
	err = await("there was no route", func() bool {
		route, err := c.cluster.Route(ctx, b.queues[0].topic)
		return err == nil && route.Master(b.name) != ""
	})
	if err != nil {
		return err
	}
	accepted := c.sent.messages.Load()
	err = await("no send was acknowledged", func() bool { return c.sent.messages.Load() > accepted || sending.Err() != nil })
	if err == nil && sending.Err() == nil {
		c.recovery.add(c.now() - start)
	}
	return err
}

func (c *crasher) actors(ctx context.Context, b *broker) (actors []remoting.ActorStatus, err error) {
	response, err := c.call(ctx, b.addr, "listing the actors", remoting.Command{Code: remoting.ListActors})
	if err != nil {
		return nil, err
	}
	err = remoting.DecodeBody(response.Body, &actors)
	return actors, err
}

// pickVictim picks a kind first, so that many topic/<name> actors do not shield the few others.
func pickVictim(actors []remoting.ActorStatus) (kind, name string) {
	byKind := map[string][]string{}
	for _, actor := range actors {
		if !actor.Supervisor {
			kind, _, _ := strings.Cut(actor.Name, "/")
			byKind[kind] = append(byKind[kind], actor.Name)
		}
	}
	if len(byKind) == 0 {
		return "", ""
	}
	kind = slices.Collect(maps.Keys(byKind))[rand.N(len(byKind))]
	return kind, byKind[kind][rand.N(len(byKind[kind]))]
}

// restartsBetween is 0 while any actor is still down.
func restartsBetween(before, after []remoting.ActorStatus) (restarts int) {
	earlier := map[string]int{}
	for _, actor := range before {
		earlier[actor.Name] = actor.Restarts
	}
	for _, actor := range after {
		if actor.State != "running" {
			return 0
		}
		restarts += max(0, actor.Restarts-earlier[actor.Name])
	}
	return restarts
}
