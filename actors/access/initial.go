package access

import (
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/storage/state"
)

// StoreInitialUser puts the configured first user in the log whenever this broker is a master that lacks it,
// so that the key can be removed afterwards.
func (g *Guard) StoreInitialUser(tree *supervise.Tree, log zerolog.Logger) (stop func()) {
	if g.initial == nil || is(g.inner, g.initial.User) {
		return func() {}
	}
	if stored := g.table().Named(g.initial.User); stored != nil && stored.Password != g.initial.Password {
		log.Warn().Str("user", stored.User).
			Msg("the stored password of this user counts, not that of initAuthenticationUser; change it with `apogee user password`")
	}
	return decider.Spawn(tree, g.journal, "accounts", 0, func(ctx *decider.Context) decider.Core {
		if ctx.Store.Accounts.Named(g.initial.User) == nil {
			ctx.Append(state.AppendPutAccount(nil, g.initial, false), func(error) {}) // a failure builds the core again
		}
		return idle{}
	}).Stop
}

type idle struct{}

func (idle) Receive(any)   {}
func (idle) Abandon(error) {}
