package broker

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/state"
)

// liveConfig lays the overrides in the log over what the broker was started with. It follows the log, so a slave has its master's.
type liveConfig struct {
	journal    *journal.Journal
	configured settings.Config
	inForce    atomic.Pointer[settings.Config]
	reading    sync.Mutex
	changing   sync.Mutex
}

func (c *liveConfig) overrides() settings.Overrides { return c.journal.Store().Settings.Overrides() }

func (c *liveConfig) Applied(changes state.Changes) {
	if changes.Kinds.Has(entry.OverrideSettings) {
		c.Recovered()
	}
}

func (c *liveConfig) Recovered() {
	c.reading.Lock()
	defer c.reading.Unlock()
	inForce, _, _ := c.overrides().Over(c.configured, settings.Broker) // New reports a bad one
	c.inForce.Store(&inForce)
}

// Config is the settings in force. It does not block.
func (b *Broker) Config() *settings.Config { return b.config.inForce.Load() }

// ChangeSettings takes key=value lines for [settings.LiveKeys], and returns once they are stored and in force, in the routes too.
func (b *Broker) ChangeSettings(lines []byte) error {
	changes, err := settings.ParseChanges(b.config.configured, settings.Broker, lines)
	if err != nil {
		return err
	}
	b.config.changing.Lock()
	defer b.config.changing.Unlock()
	if err := b.Journal.Commit(state.AppendOverrides(nil, changes)); err != nil {
		return err
	}
	b.Log.Info().Bytes("settings", lines).Msg("settings were changed over the network")
	if _, changed := changes["brokerPermission"]; changed {
		b.Catalog.Routes.Register()
	}
	if err := b.Catalog.EnsureTemplate(); err != nil {
		return fmt.Errorf("the settings are in force, but the template topic does not follow them yet: %w", err)
	}
	return nil
}
