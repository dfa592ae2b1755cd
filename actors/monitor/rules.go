package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/apogee-mq/apogee/actors/admin"
	"github.com/apogee-mq/apogee/actors/alerts"
	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/disk"
)

// rule is one built-in alert.
type rule struct {
	alerts.Watch
	find     func(*settings.Config, time.Time) ([]alerts.Trouble, error)
	patience func(*settings.Config) time.Duration
}

// checker finds what is wrong. Troubles of groups are the master's to tell, or every replica would.
type checker struct {
	Config
	lag                   admin.Lag     // of all groups, at the last check
	waited                time.Duration // of that check, for other nodes
	deadLetters, restarts alerts.Growth
	wasDown               map[string]time.Time // since when, by actor
}

func (c *checker) rules() (rules []*rule) {
	atOnce := func(*settings.Config) time.Duration { return 0 }
	rules = append(rules, &rule{alerts.Watch{Name: settings.AlertRestarts}, c.restartingActors, atOnce})
	if c.Broker != nil {
		rules = append(rules,
			&rule{alerts.Watch{Name: settings.AlertLag}, c.laggingGroups, atOnce},
			&rule{alerts.Watch{Name: settings.AlertDeadLetters}, c.growingDeadLetters, atOnce},
			&rule{alerts.Watch{Name: settings.AlertDisk}, c.fullDisk, atOnce},
			&rule{alerts.Watch{Name: settings.AlertMismatch}, c.mismatchedGroups, func(cfg *settings.Config) time.Duration { return cfg.AlertMismatchFor }})
	}
	if c.Replica != nil {
		rules = append(rules,
			&rule{alerts.Watch{Name: settings.AlertReplica}, c.strayReplicas, func(cfg *settings.Config) time.Duration { return cfg.AlertOutOfSyncFor }})
	}
	return rules
}

func trouble(subject, format string, args ...any) alerts.Trouble {
	return alerts.Trouble{Subject: subject, Message: fmt.Sprintf(format, args...)}
}

func (c *checker) isMaster() bool { return !c.Broker.Journal.Store().Follower }

func (c *checker) laggingGroups(cfg *settings.Config, _ time.Time) (troubles []alerts.Trouble, err error) {
	lags, err := admin.New(c.Broker).Lags()
	if err != nil {
		return nil, err
	}
	c.lag = admin.Lag{}
	for _, lag := range lags {
		c.lag.Add(lag.Lag)
	}
	lags = slices.DeleteFunc(lags, func(lag admin.GroupLag) bool { return lag.Age < cfg.AlertLagAge || !c.isMaster() })
	slices.SortFunc(lags, func(a, b admin.GroupLag) int { return cmp.Compare(b.Age, a.Age) })
	told := map[string]bool{}
	for _, lag := range lags {
		if !told[lag.Group] {
			told[lag.Group] = true
			troubles = append(troubles, trouble(lag.Group, "group %s is %s behind on topic %s (messages: %d, members: %d)",
				lag.Group, lag.Age.Round(time.Second), lag.Topic.Name, lag.Messages(), len(c.Broker.Members.ConsumerIDs(lag.Group))))
		}
	}
	return troubles, nil
}

func (c *checker) growingDeadLetters(cfg *settings.Config, now time.Time) (troubles []alerts.Trouble, err error) {
	totals, topics := map[string]int64{}, c.Broker.Journal.Store().Topics
	for _, flow := range c.Broker.Stats.Flows() {
		if topic := topics.WithID(flow.TopicID); topic != nil && flow.Group == "" {
			if group, dead := strings.CutPrefix(topic.Name, remoting.DLQPrefix); dead {
				totals[group] = flow.Messages
			}
		}
	}
	grown := c.deadLetters.Within(cfg.AlertWindow, now, totals)
	for _, group := range slices.Sorted(maps.Keys(grown)) {
		if grown[group] >= int64(cfg.AlertDeadLetters) && c.isMaster() {
			troubles = append(troubles, trouble(group, "the dead letters of group %s grew by %d within %s", group, grown[group], cfg.AlertWindow))
		}
	}
	return troubles, nil
}

func (c *checker) fullDisk(cfg *settings.Config, _ time.Time) ([]alerts.Trouble, error) {
	dir := cfg.StorePathRootDir
	if err := c.Broker.Journal.Store().CheckRoom(); disk.IsFull(err) {
		return []alerts.Trouble{trouble(dir, "sends are refused, since %v", err)}, nil
	}
	capacity, err := disk.CapacityOf(dir)
	if used := 100 * capacity.UsedRatio(); err == nil && used >= float64(cfg.AlertDiskPercent) {
		return []alerts.Trouble{trouble(dir, "the store's disk is %.0f%% full, with %s free", used, humanize.IBytes(uint64(capacity.Free)))}, nil
	}
	return nil, err
}

func (c *checker) mismatchedGroups(*settings.Config, time.Time) (troubles []alerts.Trouble, err error) {
	for _, group := range c.Broker.Members.Groups(members.Consumer) {
		if m := c.Broker.Members.Mismatch(group); m != nil && c.isMaster() {
			troubles = append(troubles, trouble(group, "members of group %s miss messages of topic %.255q: %.100q has %.200q and %.100q has %.200q",
				group, m.Topic, m.Clients[0], m.Expressions[0], m.Clients[1], m.Expressions[1]))
		}
	}
	return troubles, nil
}

func (c *checker) strayReplicas(*settings.Config, time.Time) ([]alerts.Trouble, error) {
	began := time.Now()
	status := c.Replica()
	c.waited = time.Since(began)
	return outOfSync(c.Broker.Addr.String(), status), nil
}

func outOfSync(self string, s replication.Status) (troubles []alerts.Trouble) {
	switch {
	case s.Role == replication.Master && s.Problem != "":
		troubles = append(troubles, trouble(self, "master %s: %s", self, s.Problem))
	case s.Role != replication.Master && s.MasterAddr == "":
		troubles = append(troubles, trouble(self, "replica %s follows no master: %s", self, cmp.Or(s.Problem, "none is known")))
	}
	for _, f := range s.Followers {
		if !f.Connected {
			troubles = append(troubles, trouble(f.Node, "replica %s is not connected", f.Node))
		} else if !f.InSync {
			troubles = append(troubles, trouble(f.Node, "replica %s is out of sync, %s behind", f.Node, humanize.IBytes(uint64(f.Lag))))
		}
	}
	return troubles
}

func (c *checker) restartingActors(cfg *settings.Config, now time.Time) (troubles []alerts.Trouble, err error) {
	var failed []remoting.ActorStatus
	totals := map[string]int64{}
	for _, a := range c.Tree.Status() {
		// A supervisor that restarts all its children for one's failure speaks for them.
		if _, together := totals[a.Parent]; a.LastFailure != "" && !together {
			failed, totals[a.Name] = append(failed, a), int64(a.Restarts)
		}
	}
	grown, stuckAfter := c.restarts.Within(cfg.AlertWindow, now, totals), calmChecks*cfg.MonitorInterval
	down := map[string]time.Time{}
	for _, a := range failed {
		if a.State != "running" {
			down[a.Name] = cmp.Or(c.wasDown[a.Name], now)
		}
		if since, is := down[a.Name]; is && now.Sub(since) >= stuckAfter {
			troubles = append(troubles, trouble(a.Name, "actor %s cannot restart: %.300s", a.Name, a.LastFailure))
		} else if grown[a.Name] >= int64(cfg.AlertRestarts) {
			troubles = append(troubles, trouble(a.Name, "actor %s restarted %d times within %s, last for: %.300s", a.Name, grown[a.Name], cfg.AlertWindow, a.LastFailure))
		}
	}
	c.wasDown = down
	return troubles, nil
}
