package settings

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// MaxChangesSize bounds the text of a request to change settings.
const MaxChangesSize = 4 << 10

// LiveKeys names the keys that a running broker or name server lets clients change. Each is read afresh
// whenever it is used, and none names a file or an address, or loosens durability or access.
func LiveKeys(command Command) []string {
	if command == Namesrv {
		return []string{"orderMessageEnable"}
	}
	return append(alertThresholds(),
		"autoCreateSubscriptionGroup", "autoCreateTopicEnable", "brokerPermission", "defaultTopicQueueNums", "deleteWhen",
		"fileReservedTime", "maxStoreSize", "messageDelayLevel", "timerMaxDelaySec", "traceOn",
		"transactionCheckInterval", "transactionCheckMax", "transactionTimeOut",
	)
}

// Overrides is values for live keys, by each key's proper name.
type Overrides map[string]string

// ParseChanges reads key=value lines. It refuses them all if one is not a live key with a value that it allows.
// A key that is set to its configured value comes back empty, which ends its override.
func ParseChanges(configured Config, command Command, text []byte) (Overrides, error) {
	if len(text) > MaxChangesSize {
		return nil, remoting.Errorf(remoting.InvalidParameter, "%d bytes of settings are over the limit of %d", len(text), MaxChangesSize)
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	pairs, err := loader.LoadBytes(append(bytes.Clone(text), '\n'))
	if err != nil || pairs.Len() == 0 {
		return nil, remoting.Errorf(remoting.InvalidParameter, "the body must be key=value lines")
	}
	catalog, live, changes := NewCatalog(command), LiveKeys(command), Overrides{}
	for name, value := range pairs.Map() {
		key, _ := catalog.Lookup(name)
		if !slices.Contains(live, key.Name) {
			return nil, remoting.Errorf(remoting.NoPermission, "%.80q cannot be changed over the network; these can: %s", name, strings.Join(live, ", "))
		}
		changed := configured
		if err := key.Set(&changed, value); err != nil {
			return nil, remoting.Errorf(remoting.InvalidParameter, "%v", err)
		}
		if changes[key.Name] = key.Get(changed); changes[key.Name] == key.Get(configured) {
			changes[key.Name] = ""
		}
	}
	return changes, nil
}

// Displaced is a configured value that an override hides.
type Displaced struct{ Key, Configured, InForce string }

// Over returns the configuration in force. It leaves out, and reports, an override that this version would not accept.
func (o Overrides) Over(configured Config, command Command) (c Config, displaced []Displaced, err error) {
	if c = configured; len(o) == 0 {
		return c, nil, nil
	}
	catalog := NewCatalog(command)
	for _, name := range slices.Sorted(maps.Keys(o)) {
		key, _ := catalog.Lookup(name)
		if !slices.Contains(LiveKeys(command), name) {
			err = errors.Join(err, remoting.Errorf(remoting.InvalidParameter, "%.80q is not a key that can be overridden", name))
			continue
		}
		err = errors.Join(err, key.Set(&c, o[name]))
		if before, after := key.Get(configured), key.Get(c); before != after {
			displaced = append(displaced, Displaced{name, before, after})
		}
	}
	return c, displaced, err
}

// Report tells a starting daemon's log which configured values are not in force.
func (o Overrides) Report(configured Config, command Command, log zerolog.Logger) {
	_, displaced, err := o.Over(configured, command)
	if err != nil {
		log.Error().Err(err).Msg("ignoring a setting that was changed over the network")
	}
	for _, d := range displaced {
		log.Warn().Str("key", d.Key).Str("value", d.InForce).Str("configured", d.Configured).
			Msg("a value set over the network overrides the configuration; to end that, set the configured value the same way")
	}
}

// Properties prints a command's settings as Java's tools read them.
func Properties(c Config, command Command) ([]byte, error) {
	pairs := properties.NewProperties()
	pairs.DisableExpansion, pairs.WriteSeparator = true, "="
	for _, key := range Printed(command) {
		if _, _, err := pairs.Set(key.Name, key.Get(c)); err != nil {
			return nil, err
		}
	}
	var text bytes.Buffer
	_, err := pairs.Write(&text, properties.ISO_8859_1)
	return text.Bytes(), err
}
