package access

import (
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/apogee-mq/apogee/messages/auth"
)

// Limits on wrong passwords. Each allows ten seconds' worth at once.
const (
	GuessesPerConnection = 1  // a second
	GuessesPerAddress    = 10 // a second

	guessBurstSeconds = 10
	maxRemembered     = 4096 // of each: connections, addresses, and users at addresses
)

// guesses bounds how fast passwords can be tried. Past a limit a right password must be refused too, or the
// answer would still tell them apart. So that users seldom meet that:
//   - guesses count against where they come from, and never against a user everywhere;
//   - a user that has signed in from an address has a budget of its own there;
//   - half of an address's budget is kept from connections that have failed before, as those with an old password have.
type guesses struct {
	mu          sync.Mutex
	connections *simplelru.LRU[source, *rate.Limiter]
	addresses   *simplelru.LRU[source, *rate.Limiter]
	regulars    *simplelru.LRU[source, struct{}]
}

// source leaves zero what does not set it apart.
type source struct {
	addr netip.Addr
	port uint16
	user string
}

func newGuesses() *guesses {
	g := &guesses{}
	g.connections, _ = simplelru.NewLRU[source, *rate.Limiter](maxRemembered, nil) // these fail only without a size
	g.addresses, _ = simplelru.NewLRU[source, *rate.Limiter](maxRemembered, nil)
	g.regulars, _ = simplelru.NewLRU[source, struct{}](maxRemembered, nil)
	return g
}

// allow counts an attempt, and tells whether its maker may learn the outcome.
func (g *guesses) allow(from netip.AddrPort, name string, right bool, now time.Time) bool {
	addr, user := from.Addr().Unmap(), strings.Clone(name[:min(len(name), auth.MaxUserName+1)]) // a stranger's may be huge
	// A node passes on the calls of many users over one connection.
	connection, address := source{addr, from.Port(), user}, source{addr: networkOf(addr)}
	regular := source{addr: address.addr, user: user}
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, known := g.regulars.Get(regular); known {
		address = regular
	}
	kept := 0.0
	if g.connections.Contains(connection) {
		kept = GuessesPerAddress * guessBurstSeconds / 2
	}
	if spent(g.connections, connection, 0, now) || spent(g.addresses, address, kept, now) {
		return false
	}
	if right {
		g.regulars.Add(regular, struct{}{})
		return true
	}
	charge(g.connections, connection, GuessesPerConnection, now)
	charge(g.addresses, address, GuessesPerAddress, now)
	return true
}

// networkOf counts an IPv6 /64 as one address, since one host may have all of it.
func networkOf(addr netip.Addr) netip.Addr {
	return netip.PrefixFrom(addr, min(addr.BitLen(), 64)).Masked().Addr()
}

func spent(budgets *simplelru.LRU[source, *rate.Limiter], of source, kept float64, now time.Time) bool {
	budget, known := budgets.Get(of)
	return known && budget.TokensAt(now) < kept+1
}

func charge(budgets *simplelru.LRU[source, *rate.Limiter], to source, perSecond int, now time.Time) {
	budget, known := budgets.Get(to)
	if !known {
		budget = rate.NewLimiter(rate.Limit(perSecond), perSecond*guessBurstSeconds)
		budgets.Add(to, budget)
	}
	budget.AllowN(now, 1)
}
