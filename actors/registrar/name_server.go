package registrar

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

const (
	dialTimeout    = 3 * time.Second
	changesAtOnce  = 128
	attemptsAtOnce = 2 // the first may find a connection that has just died, or an actor that is restarting
)

// nameServer is the conversation with one name server. One goroutine at a time may use it.
type nameServer struct {
	cfg             *Config
	standing        *standing
	role            role // of the last round
	addr            string
	conn            *client.Conn
	version         remoting.DataVersion
	deletesByBroker bool
	renewedAt       time.Time // by the last heartbeat or registration
}

// observer hears how a round goes.
type observer struct {
	sending func(topics int)
	lost    func() // the connection, at any later time
}

// serve is one round.
func (n *nameServer) serve(ctx context.Context, w work, o observer) (err error) {
	for range attemptsAtOnce {
		if err = n.attempt(ctx, w, o); err == nil {
			return nil
		}
		// A refusal leaves the connection, on which the routes that were accepted depend.
		if _, refused := errors.AsType[*remoting.Error](err); !refused && ctx.Err() == nil {
			n.hangUp()
		}
		w.full = true
	}
	return err
}

func (n *nameServer) attempt(ctx context.Context, w work, o observer) (err error) {
	if n.conn == nil {
		if err := n.dial(ctx, o); err != nil {
			return err
		}
		w.full = true
	}
	if role := *n.standing.role.Load(); role != n.role {
		n.role, w.full = role, true
	}
	if n.role.id != remoting.MasterID {
		w.changes = nil // routes follow the master
	}
	// A change does not count as a sign of life, so a steady flow of them must not put heartbeats off.
	if !w.full && (len(w.changes) == 0 || time.Since(n.renewedAt) >= n.cfg.Heartbeat) {
		if w.full, err = n.heartbeat(ctx); err != nil {
			return err
		}
	}
	if w.full {
		if err := n.register(ctx, o); err != nil {
			return err
		}
	}
	o.sending(len(w.changes))
	return n.sendChanges(ctx, w.changes)
}

func (n *nameServer) dial(ctx context.Context, o observer) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := n.cfg.Dialer.Dial(ctx, n.addr)
	if err != nil {
		return err
	}
	n.conn = conn
	go func() {
		<-conn.Done()
		o.lost()
	}()
	return nil
}

func (n *nameServer) hangUp() {
	if n.conn != nil {
		n.conn.Close()
		n.conn = nil
	}
}

// leave ends the conversation. Closing the connection unregisters too, but without a reply to wait for.
func (n *nameServer) leave(responsive bool) {
	if n.conn != nil && responsive {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		if _, err := n.call(ctx, remoting.UnregisterBroker, n.identity(), nil); err != nil {
			n.cfg.Log.Debug().Err(err).Str("nameServer", n.addr).Msg("unregistering failed")
		}
	}
	n.hangUp()
}

// call takes any status but success for an error.
func (n *nameServer) call(ctx context.Context, code int32, fields map[string]string, body []byte) (*remoting.Frame, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	response, err := n.conn.Call(ctx, remoting.Command{Code: code, Fields: fields, Body: body})
	if err != nil {
		return nil, err
	}
	return response, response.Err()
}

func (n *nameServer) callWithJSON(ctx context.Context, code int32, fields map[string]string, body any) (*remoting.Frame, error) {
	encoded, err := remoting.JSONBody(body)
	if err != nil {
		return nil, err
	}
	return n.call(ctx, code, fields, encoded.Body)
}

func (n *nameServer) identity() map[string]string {
	return map[string]string{
		"clusterName": n.cfg.Cluster, "brokerName": n.cfg.BrokerName, "brokerAddr": n.cfg.BrokerAddr,
		"brokerId": strconv.FormatInt(n.role.id, 10),
	}
}

func (n *nameServer) heartbeat(ctx context.Context) (mustRegister bool, err error) {
	response, err := n.callWithJSON(ctx, remoting.QueryDataVersion, n.identity(), n.version)
	if err != nil {
		return false, err
	}
	n.renewedAt = time.Now()
	fields := response.Fields.Reader()
	return fields.BoolOr("changed", true), nil
}

func (n *nameServer) register(ctx context.Context, o observer) error {
	topics := n.cfg.Topics()
	o.sending(len(topics))
	if len(topics) == 1 { // RocketMQ takes a lone topic for an increment, and refuses it from a broker that it does not know
		if err := n.sendRegistration(ctx, nil, false); err != nil {
			return err
		}
	}
	if err := n.sendRegistration(ctx, topics, true); err != nil {
		return err
	}
	flagged := map[string]*remoting.TopicConfig{} // the compressed form has no place for their flags
	for i := range topics {
		if topics[i].SysFlag != 0 && n.role.id == remoting.MasterID {
			flagged[topics[i].Name] = &topics[i]
		}
	}
	return n.sendChanges(ctx, flagged)
}

func (n *nameServer) sendRegistration(ctx context.Context, topics []remoting.TopicConfig, complete bool) error {
	n.version = remoting.DataVersion{Timestamp: time.Now().UnixMilli(), Counter: n.version.Counter + 1, StateVersion: n.role.epoch}
	body, fields := remoting.CompressRegistration(n.version, topics), n.identity()
	fields["haServerAddr"], fields["compressed"], fields["enableActingMaster"] = n.cfg.ReplicaAddr, "true", "false"
	fields["bodyCrc32"] = strconv.Itoa(int(remoting.RegistrationChecksum(body)))
	fields[remoting.FieldComplete] = strconv.FormatBool(complete)
	response, err := n.call(ctx, remoting.RegisterBroker, fields, body)
	if err == nil {
		n.renewedAt = time.Now()
		n.deletesByBroker = response.Fields.Get(remoting.FieldDeletesByBroker) != nil
		if addr := string(response.Fields.Get("haServerAddr")); addr != "" {
			n.standing.masterReplicaAddr.Store(&addr)
		}
	}
	return err
}

func (n *nameServer) sendChanges(ctx context.Context, changes map[string]*remoting.TopicConfig) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(changesAtOnce)
	for name, topic := range changes {
		calls.Go(func() error {
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case topic == nil:
				return n.withdraw(ctx, name)
			default:
				return n.announce(ctx, topic)
			}
		})
	}
	return calls.Wait()
}

func (n *nameServer) announce(ctx context.Context, topic *remoting.TopicConfig) error {
	route := map[string][]remoting.QueueData{"queueDatas": {topic.QueueData(n.cfg.BrokerName)}}
	_, err := n.callWithJSON(ctx, remoting.RegisterTopic, map[string]string{"topic": topic.Name}, route)
	if remoting.StatusOf(err) == remoting.RequestCodeNotSupported { // RocketMQ 4
		fields := n.identity()
		fields["haServerAddr"], fields["compressed"] = n.cfg.ReplicaAddr, "true"
		version := remoting.DataVersion{Timestamp: time.Now().UnixNano()} // it ignores a version that it has seen
		_, err = n.call(ctx, remoting.RegisterBroker, fields, remoting.CompressRegistration(version, []remoting.TopicConfig{*topic}))
	}
	return err
}

func (n *nameServer) withdraw(ctx context.Context, topic string) error {
	if !n.deletesByBroker {
		// RocketMQ deletes from a whole cluster. While other brokers have the topic, ours is left with no queues instead.
		shared, err := n.othersServe(ctx, topic)
		if err != nil {
			return err
		}
		if shared {
			return n.announce(ctx, &remoting.TopicConfig{Name: topic})
		}
	}
	fields := map[string]string{"topic": topic, "clusterName": n.cfg.Cluster, "brokerName": n.cfg.BrokerName}
	_, err := n.call(ctx, remoting.DeleteTopicInNamesrv, fields, nil)
	return err
}

func (n *nameServer) othersServe(ctx context.Context, topic string) (bool, error) {
	response, err := n.call(ctx, remoting.GetRoute, map[string]string{"topic": topic}, nil)
	if remoting.StatusOf(err) == remoting.TopicNotExist {
		return false, nil
	}
	var route remoting.TopicRoute
	if err == nil {
		err = remoting.DecodeBody(remoting.QuoteIntegerKeys(response.Body), &route)
	}
	return slices.ContainsFunc(route.Queues, func(q remoting.QueueData) bool {
		return q.BrokerName != n.cfg.BrokerName && q.ReadQueues+q.WriteQueues > 0
	}), err
}
