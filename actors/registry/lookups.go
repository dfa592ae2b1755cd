package registry

import (
	"slices"

	"github.com/apogee-mq/apogee/cluster/routes"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

const (
	orderNamespace = "ORDER_TOPIC_CONFIG"

	// standardJSONSince is 4.9.4. RocketMQ sends older clients bare broker ids, and some read no others.
	standardJSONSince = 401
)

func (r *Registry) route(conn *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	fields := request.Fields.Reader()
	topic := fields.String("topic")
	var route remoting.TopicRoute
	err := r.do(&fields, func(k *keeper) error {
		var found bool
		if route, found = k.table.Route(topic); !found {
			return remoting.Errorf(remoting.TopicNotExist, "no broker has topic %.255q", topic)
		}
		return nil
	})
	if err == nil || remoting.StatusOf(err) == remoting.TopicNotExist {
		r.review(conn.RemoteAddr(), topic, route)
	}
	if err != nil {
		return remoting.Command{}, err
	}
	if r.config.Load().OrderMessageEnable {
		route.OrderTopicConf = r.kv.Namespace(orderNamespace)[topic]
	}
	response, err := remoting.JSONBody(route)
	if request.Version < standardJSONSince && !fields.BoolOr("acceptStandardJsonOnly", false) {
		response.Body = remoting.UnquoteBrokerIDs(response.Body)
	}
	return response, err
}

func (r *Registry) clusterInfo(*netio.Conn, *remoting.Frame) (remoting.Command, error) {
	info, err := look(r, (*routes.Table).ClusterInfo)
	if err != nil {
		return remoting.Command{}, err
	}
	return remoting.JSONBody(info)
}

func (r *Registry) allTopics(*netio.Conn, *remoting.Frame) (remoting.Command, error) {
	return r.topicList(func(t *routes.Table) remoting.TopicList { return t.Topics("") })
}

func (r *Registry) clusterTopics(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	fields := request.Fields.Reader()
	cluster := fields.String("cluster")
	if err := fields.Err(); err != nil {
		return remoting.Command{}, err
	}
	return r.topicList(func(t *routes.Table) remoting.TopicList { return t.Topics(cluster) })
}

func (r *Registry) systemTopics(*netio.Conn, *remoting.Frame) (remoting.Command, error) {
	return r.topicList((*routes.Table).SystemTopics)
}

func (r *Registry) topicList(read func(*routes.Table) remoting.TopicList) (remoting.Command, error) {
	list, err := look(r, read)
	if err != nil {
		return remoting.Command{}, err
	}
	slices.Sort(list.Topics)
	list.Topics = slices.Compact(list.Topics)
	return remoting.JSONBody(list)
}

func (r *Registry) memberGroup(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	fields := request.Fields.Reader()
	group := remoting.BrokerData{Cluster: fields.String("clusterName"), Name: fields.String("brokerName")}
	err := r.do(&fields, func(k *keeper) error {
		group.Addrs = k.table.Members(group.Name)
		return nil
	})
	if err != nil {
		return remoting.Command{}, err
	}
	return remoting.JSONBody(map[string]remoting.BrokerData{"brokerMemberGroup": group})
}
