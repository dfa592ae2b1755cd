package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/netio/web"
)

// TicketLife is how long a sign-in lasts.
const TicketLife = 12 * time.Hour

// tickets seals a user's credentials for its browser to keep. The page sends the ticket itself: a cookie would also
// go to every other port of the host. The key dies with the process.
type tickets struct{ seal cipher.AEAD }

type ticket struct {
	auth.Credentials
	Expires time.Time
}

func newTickets() tickets {
	var key [32]byte
	_, _ = rand.Read(key[:]) // none of these can fail
	block, _ := aes.NewCipher(key[:])
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return tickets{seal}
}

func (t tickets) issue(credentials auth.Credentials, now time.Time) (string, error) {
	plain, err := json.Marshal(ticket{credentials, now.Add(TicketLife)})
	return base64.RawURLEncoding.EncodeToString(t.seal.Seal(nil, nil, plain, nil)), err
}

// open gives no credentials for a ticket that is not one of ours, or too old.
func (t tickets) open(text string, now time.Time) auth.Credentials {
	sealed, _ := base64.RawURLEncoding.DecodeString(text)
	var opened ticket
	if plain, err := t.seal.Open(nil, nil, sealed, nil); err != nil || json.Unmarshal(plain, &opened) != nil || now.After(opened.Expires) {
		return auth.Credentials{}
	}
	return opened.Credentials
}

func (c *console) signIn(r *http.Request, given auth.Credentials) (any, error) {
	if _, err := c.Authenticate(web.Client(r), given.User, given.Password); err != nil {
		c.Refused(web.Client(r), err)
		return nil, err
	}
	return c.tickets.issue(given, time.Now())
}

// user checks the password again, so that a change to the user counts at once.
func (c *console) user(r *http.Request) (*auth.Account, error) {
	given := c.tickets.open(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), time.Now())
	user := c.Current(given)
	if user == nil {
		return nil, statusError{errors.New("sign in first"), http.StatusUnauthorized}
	}
	return user, nil
}

func (c *console) session(r *http.Request, _ struct{}) (any, error) {
	user, err := c.user(r)
	if err != nil {
		return nil, err
	}
	return map[string]any{"user": user.User, "broker": c.Broker, "address": c.Address, "replicated": c.Replicated}, nil
}
