package registry

import (
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

func readKey(request *remoting.Frame) (namespace, key string, err error) {
	fields := request.Fields.Reader()
	namespace, key = fields.String("namespace"), fields.String("key")
	return namespace, key, fields.Err()
}

func (r *Registry) putKV(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	namespace, key, err := readKey(request)
	if err == nil {
		err = r.kv.Put(namespace, key, string(request.Fields.Get("value")))
	}
	return remoting.Command{}, err
}

func (r *Registry) deleteKV(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	namespace, key, err := readKey(request)
	if err == nil {
		err = r.kv.Delete(namespace, key)
	}
	return remoting.Command{}, err
}

func (r *Registry) getKV(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	namespace, key, err := readKey(request)
	value, exists := r.kv.Namespace(namespace)[key]
	if err == nil && !exists {
		err = remoting.Errorf(remoting.QueryNotFound, "namespace %.255q has no key %.255q", namespace, key)
	}
	return remoting.Command{Fields: map[string]string{"value": value}}, err
}

func (r *Registry) listKV(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	fields := request.Fields.Reader()
	namespace := fields.String("namespace")
	if err := fields.Err(); err != nil {
		return remoting.Command{}, err
	}
	table := r.kv.Namespace(namespace)
	if table == nil {
		return remoting.Command{}, remoting.Errorf(remoting.QueryNotFound, "namespace %.255q has no keys", namespace)
	}
	return remoting.JSONBody(remoting.KVTable{Table: table})
}
