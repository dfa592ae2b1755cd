// Package console is the web console: pages that are built into the binary, and the operations that they call.
//
// It keeps no state and decides no permission. Each operation is one of [admin.Client]'s, made as the signed-in user.
// It relies on its server to refuse foreign host names and cross-origin POSTs, as package web does. Every operation is
// a POST, reading ones too, so no other site can cause one.
package console

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"net/http"
	"net/netip"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

//go:embed static
var embedded embed.FS

// contentPolicy allows nothing from elsewhere, nothing inline, and no way for a script to turn a string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// MaxRequestSize bounds what the pages send, and so a test message.
const MaxRequestSize = 1 << 20

// Config is the broker that serves the console.
type Config struct {
	Broker, Address string
	Replicated      bool // with automatic failover
	// Authenticate gives an account without a name if nobody needs a password.
	Authenticate func(from netip.AddrPort, name, password string) (*auth.Account, error)
	// Current gives nil unless credentials that were once authenticated still hold.
	Current func(auth.Credentials) *auth.Account
	// Connect makes a client for one operation.
	Connect func(user *auth.Account, from netip.AddrPort) *admin.Client
	// Refused hears of each failed sign-in.
	Refused func(from netip.AddrPort, cause error)
}

type console struct {
	Config
	mux     *http.ServeMux
	tickets tickets
	running chan struct{}
}

// New serves the pages at / and the operations under /api/.
func New(cfg Config) http.Handler {
	c := &console{Config: cfg, mux: http.NewServeMux(), tickets: newTickets(), running: make(chan struct{}, MaxRunning)}
	pages, _ := fs.Sub(embedded, "static") // the name is valid
	c.mux.Handle("GET /", http.FileServerFS(pages))
	handle(c, "sign-in", c.signIn)
	handle(c, "session", c.session)
	c.offerOperations()
	return c
}

func (c *console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	c.mux.ServeHTTP(w, r)
}

// statusError is a failure of the request itself, rather than of the operation that it asks for.
type statusError struct {
	error
	status int
}

// handle serves a POST whose body and answer are JSON.
func handle[In any](c *console, name string, serve func(*http.Request, In) (any, error)) {
	c.mux.HandleFunc("POST /api/"+name, func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out any
		err := decode(w, r, &in)
		if err == nil {
			out, err = serve(r, in)
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			w.WriteHeader(statusOf(err))
			out = map[string]string{"error": err.Error()}
		}
		_ = json.NewEncoder(w).Encode(out) // fails only if the browser has left
	})
}

func decode(w http.ResponseWriter, r *http.Request, in any) error {
	// No form can send this type, and a script of another site only with a permission that is never given.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return statusError{errors.New("the body must be application/json"), http.StatusUnsupportedMediaType}
	}
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, MaxRequestSize))
	body.DisallowUnknownFields()
	err := body.Decode(in)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return statusError{errors.New("the console takes at most 1 MiB; send a larger message with `apogee send --file`"), http.StatusRequestEntityTooLarge}
	}
	if err != nil {
		return statusError{fmt.Errorf("reading the request: %w", err), http.StatusBadRequest}
	}
	return nil
}

func statusOf(err error) int {
	if known, is := errors.AsType[statusError](err); is {
		return known.status
	}
	if _, unknown := errors.AsType[*admin.UnknownError](err); unknown {
		return http.StatusNotFound
	}
	if errors.Is(err, auth.ErrTooManyGuesses) {
		return http.StatusTooManyRequests
	}
	if remoting.StatusOf(err) == remoting.NoPermission {
		return http.StatusForbidden
	}
	return http.StatusUnprocessableEntity
}
