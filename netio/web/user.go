package web

import (
	"errors"
	"net/http"
	"net/netip"

	"github.com/apogee-mq/apogee/messages/auth"
)

// User checks a request's Basic credentials, which may be none.
func User(r *http.Request, authenticate func(from netip.AddrPort, name, password string) (*auth.Account, error)) (*auth.Account, error) {
	name, password, _ := r.BasicAuth()
	return authenticate(Client(r), name, password)
}

// Client is where a request came from.
func Client(r *http.Request) netip.AddrPort {
	client, _ := netip.ParseAddrPort(r.RemoteAddr) // always a TCP peer
	return client
}

// Challenge refuses a request, and asks for other credentials unless too many have been tried.
func Challenge(w http.ResponseWriter, cause error) {
	if errors.Is(cause, auth.ErrTooManyGuesses) {
		http.Error(w, cause.Error(), http.StatusTooManyRequests)
		return
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="Apogee", charset="UTF-8"`)
	http.Error(w, cause.Error(), http.StatusUnauthorized)
}
