package registry

import (
	"strconv"
	"time"

	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/routes"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

func readBroker(fields *remoting.FieldReader) routes.Broker {
	return routes.Broker{
		Cluster: fields.String("clusterName"), Name: fields.String("brokerName"),
		Addr: fields.String("brokerAddr"), ID: fields.Int64Or("brokerId", remoting.MasterID),
	}
}

func readRegistration(conn *netio.Conn, request *remoting.Frame) (r routes.Registration, err error) {
	fields := request.Fields.Reader()
	r = routes.Registration{
		Broker: readBroker(&fields), Conn: conn.ID(), HAAddr: fields.StringOr("haServerAddr", ""),
		ActingMaster: fields.BoolOr("enableActingMaster", false), Complete: fields.BoolOr(remoting.FieldComplete, false),
		Expiry: time.Duration(fields.Int32Or("heartbeatTimeoutMillis", 0)) * time.Millisecond,
	}
	checksum := fields.Int32Or("bodyCrc32", 0)
	if err := fields.Err(); err != nil {
		return r, err
	}
	if checksum != 0 && checksum != remoting.RegistrationChecksum(request.Body) {
		return r, remoting.Errorf(remoting.SystemError, "the body does not match bodyCrc32")
	}
	if r.Registration, err = remoting.DecodeRegistration(request.Body, fields.BoolOr("compressed", false)); err != nil {
		return r, err
	}
	return r, r.Check()
}

func (r *Registry) registerBroker(conn *netio.Conn, request *remoting.Frame) (response remoting.Command, err error) {
	registration, err := readRegistration(conn, request)
	if err != nil {
		return response, err
	}
	if table := r.kv.Namespace(orderNamespace); table != nil { // RocketMQ's brokers mark these topics as ordered
		if response, err = remoting.JSONBody(remoting.KVTable{Table: table}); err != nil {
			return response, err
		}
	}
	response.Fields = map[string]string{remoting.FieldDeletesByBroker: "true"}
	return response, supervise.Do(r.keeper, func(k *keeper) error {
		if conn.Closed() { // the notice of that may have come and gone
			return errDisconnected
		}
		joined, err := k.table.Register(registration, time.Now())
		if joined {
			k.logJoiner(registration.Broker)
		}
		if addr, haAddr := k.table.Master(registration.Name); addr != "" && registration.ID != remoting.MasterID {
			response.Fields["masterAddr"], response.Fields["haServerAddr"] = addr, haAddr
		}
		k.expire()
		return err
	})
}

func (r *Registry) unregisterBroker(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	fields := request.Fields.Reader()
	broker := readBroker(&fields)
	return remoting.Command{}, r.do(&fields, func(k *keeper) error {
		k.logLeavers(k.table.Unregister(broker), "it unregistered")
		return nil
	})
}

func (r *Registry) heartbeat(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	fields := request.Fields.Reader()
	broker := readBroker(&fields)
	return remoting.Command{}, r.do(&fields, func(k *keeper) error {
		if _, registered, _ := k.table.Heartbeat(broker, time.Now()); !registered {
			return remoting.Errorf(remoting.SystemError, "broker %.255q is not registered", broker.Addr)
		}
		return nil
	})
}

// queryDataVersion is a heartbeat that also tells the broker whether to register again.
func (r *Registry) queryDataVersion(_ *netio.Conn, request *remoting.Frame) (response remoting.Command, err error) {
	fields := request.Fields.Reader()
	broker := readBroker(&fields)
	var theirs, ours remoting.DataVersion
	if err := remoting.DecodeBody(request.Body, &theirs); err != nil {
		return response, err
	}
	var registered, current bool
	err = r.do(&fields, func(k *keeper) error {
		ours, registered, current = k.table.Heartbeat(broker, time.Now())
		return nil
	})
	if registered {
		response, err = remoting.JSONBody(ours)
	}
	response.Fields = map[string]string{"changed": strconv.FormatBool(!current || ours != theirs)}
	return response, err
}

func (r *Registry) registerTopic(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	fields := request.Fields.Reader()
	topic := fields.String("topic")
	var route remoting.TopicRoute
	if err := remoting.DecodeBody(remoting.QuoteIntegerKeys(request.Body), &route); err != nil {
		return remoting.Command{}, err
	}
	return remoting.Command{}, r.do(&fields, func(k *keeper) error { return k.table.PutTopic(topic, route.Queues) })
}

func (r *Registry) deleteTopic(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	fields := request.Fields.Reader()
	topic, cluster, broker := fields.String("topic"), fields.StringOr("clusterName", ""), fields.StringOr("brokerName", "")
	return remoting.Command{}, r.do(&fields, func(k *keeper) error {
		if broker != "" {
			k.table.WithdrawTopic(topic, broker)
		} else {
			k.table.DeleteTopic(topic, cluster)
		}
		return nil
	})
}

func (r *Registry) setWritable(writable bool, countField string) handler {
	return func(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
		fields := request.Fields.Reader()
		broker, topics := fields.String("brokerName"), 0
		err := r.do(&fields, func(k *keeper) error {
			topics = k.table.SetWritable(broker, writable)
			return nil
		})
		return remoting.Command{Fields: map[string]string{countField: strconv.Itoa(topics)}}, err
	}
}
