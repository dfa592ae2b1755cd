package grpcfront

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/netio/relay"
)

// attendFor is how long a master holds a node's question for a client's commands.
const attendFor = 3 * time.Second

// link stands in for a client on each other master of its topics, so that they list it and can send it commands.
// It is called with every heartbeat, and starts what is missing.
func (s *Service) link(cl *session, topics []string) {
	for _, topic := range topics {
		found, err := s.routeOf(topic)
		if err != nil {
			continue
		}
		cl.mu.Lock()
		for _, m := range found.masters {
			if _, linked := cl.links[m.name]; !linked && !s.isHere(m.name) {
				cl.links[m.name] = topic
				go s.attend(cl, topic, m.name)
			}
		}
		cl.mu.Unlock()
	}
}

func (s *Service) attend(cl *session, topic, masterName string) {
	defer func() {
		cl.mu.Lock()
		defer cl.mu.Unlock()
		delete(cl.links, masterName)
	}()
	for !s.isHere(masterName) {
		m, err := s.masterNamed(topic, masterName)
		if err != nil {
			return
		}
		if cl.Closed() {
			ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
			_, _ = s.ops.leave.at(cl.lastCaller().under(ctx), m, &mqv2.NotifyClientTerminationRequest{}) // or it expires there
			cancel()
			return
		}
		ctx, cancel := context.WithTimeout(cl.alive, attendFor+relay.Patience+dialTimeout)
		next, err := s.ops.attend.at(cl.lastCaller().under(ctx), m, cl.introduction())
		if cancel(); err == nil && next.Command != nil {
			select {
			case cl.commands <- func() *mqv2.TelemetryCommand { return next }:
			case <-cl.alive.Done():
			}
		} else if err != nil {
			wait.For(cl.alive, routeFresh)
		}
	}
}

// introduction is the client's settings, with all the topics that it is known to send to.
func (cl *session) introduction() *mqv2.TelemetryCommand {
	settings := cl.stated()
	if settings.GetSubscription() == nil {
		publishing := &mqv2.Publishing{}
		for _, topic := range cl.topicsOf(settings) {
			publishing.Topics = append(publishing.Topics, &mqv2.Resource{Name: topic})
		}
		settings = &mqv2.Settings{
			ClientType: mqv2.ClientType_PRODUCER.Enum(), UserAgent: settings.GetUserAgent(), PubSub: &mqv2.Settings_Publishing{Publishing: publishing},
		}
	}
	return &mqv2.TelemetryCommand{Command: &mqv2.TelemetryCommand_Settings{Settings: settings}}
}

func (s *Service) checkCommand(c *call, heard *mqv2.TelemetryCommand) error {
	if stated := heard.GetSettings(); stated != nil {
		return s.checkSettings(c, stated)
	}
	return nil
}

// attendHere takes an answer of a client at another node, or takes its settings and waits for a command to it.
func (s *Service) attendHere(c *call, heard *mqv2.TelemetryCommand) (*mqv2.TelemetryCommand, error) {
	cl, err := s.clientOf(c)
	if err != nil {
		return nil, err
	}
	none := &mqv2.TelemetryCommand{}
	if heard.GetSettings() == nil {
		cl.takeAnswer(heard)
		return none, nil
	}
	cl.countStream(1)
	defer cl.countStream(-1)
	if err := s.state(cl, heard.GetSettings()); err != nil {
		return nil, err
	}
	select {
	case next := <-cl.commands:
		if say := next(); say != nil {
			return say, nil
		}
	case <-time.After(attendFor):
	case <-c.Done(): // or the next command would go to a node that has left
	case <-cl.alive.Done():
		return nil, refuse(mqv2.Code_INTERNAL_SERVER_ERROR, "the client has left, or the server is stopping")
	}
	return none, nil
}

// passAnswer hands a client's answer to whichever master has asked.
func (s *Service) passAnswer(cl *session, answer *mqv2.TelemetryCommand) {
	if cl.takeAnswer(answer) {
		return
	}
	cl.mu.Lock()
	links := maps.Clone(cl.links)
	cl.mu.Unlock()
	for masterName, topic := range links {
		if strings.HasSuffix(nonceOf(answer), "@"+masterName) {
			_, _ = s.ops.attend.on(cl.lastCaller(), topic, masterName, answer) // or its question times out
		}
	}
}
