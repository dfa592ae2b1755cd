package admin

import (
	"encoding/json"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func (a *Admin) serveConfig(*frontend.Request) (remoting.Command, error) {
	config := *a.broker.Config()
	config.ListenPort = int(a.broker.Addr.Port()) // in case it was 0
	text, err := settings.Properties(config, settings.Broker)
	if err != nil {
		return frontend.Done(err)
	}
	// Tools need the field to be there, and read nothing from it.
	version, err := json.Marshal(remoting.DataVersion{Timestamp: a.broker.Stats.Traffic().Started.UnixMilli()})
	return remoting.Command{Body: text, Fields: map[string]string{"version": string(version)}}, err
}

func (a *Admin) serveConfigChange(r *frontend.Request) (remoting.Command, error) {
	return frontend.Done(a.broker.ChangeSettings(r.Body))
}

func (a *Admin) serveClone(r *frontend.Request) (remoting.Command, error) {
	source, destination := r.String("srcGroup"), r.String("destGroup")
	if r.Err() != nil {
		return frontend.Done(r.Err())
	}
	return frontend.Done(a.CloneOffsets(source, destination, r.StringOr("topic", ""), !r.BoolOr("offline", false)))
}

func (a *Admin) serveForbidden(r *frontend.Request) (remoting.Command, error) {
	body := remoting.GroupForbidden{Group: r.String("group"), Topic: r.String("topic")}
	err := r.Err()
	if err == nil && r.StringOr("readable", "") != "" {
		err = a.SetReadable(body.Group, body.Topic, r.BoolOr("readable", true))
	}
	if err == nil {
		body.Readable, err = a.IsReadable(body.Group, body.Topic)
	}
	if err != nil {
		return frontend.Done(err)
	}
	return remoting.JSONBody(body)
}
