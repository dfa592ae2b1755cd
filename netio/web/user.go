package web

import (
	"net/http"
	"net/netip"

	"github.com/apogee-mq/apogee/messages/auth"
)

// User checks a request's Basic credentials, which may be none.
func User(r *http.Request, authenticate func(name, password string) (*auth.Account, error)) (*auth.Account, error) {
	name, password, _ := r.BasicAuth()
	return authenticate(name, password)
}

// Client is where a request came from.
func Client(r *http.Request) netip.AddrPort {
	client, _ := netip.ParseAddrPort(r.RemoteAddr) // always a TCP peer
	return client
}

// Challenge refuses a request, and asks for other credentials.
func Challenge(w http.ResponseWriter, cause error) {
	w.Header().Set("WWW-Authenticate", `Basic realm="Apogee", charset="UTF-8"`)
	http.Error(w, cause.Error(), http.StatusUnauthorized)
}
