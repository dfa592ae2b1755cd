package registry

import (
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// overridesNamespace of the KV config keeps the settings that were changed over the network, since a name server has no log.
const overridesNamespace = "NAMESRV_CONFIG"

func (r *Registry) overrides() settings.Overrides { return r.kv.Namespace(overridesNamespace) }

func (r *Registry) applyOverrides() {
	inForce, _, _ := r.overrides().Over(r.configured, settings.Namesrv) // Start reports a bad one
	r.config.Store(&inForce)
}

func (r *Registry) getConfig(*netio.Conn, *remoting.Frame) (remoting.Command, error) {
	text, err := settings.Properties(*r.config.Load(), settings.Namesrv)
	return remoting.Command{Body: text}, err
}

func (r *Registry) updateConfig(_ *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
	changes, err := settings.ParseChanges(r.configured, settings.Namesrv, request.Body)
	if err != nil {
		return remoting.Command{}, err
	}
	r.changing.Lock()
	defer r.changing.Unlock()
	defer r.applyOverrides()
	for key, value := range changes {
		if value == "" {
			err = r.kv.Delete(overridesNamespace, key)
		} else {
			err = r.kv.Put(overridesNamespace, key, value)
		}
		if err != nil {
			break
		}
	}
	return remoting.Command{}, err
}
