// Package auth is RocketMQ's ACL 2.0: request signatures, accounts, and the rules that say what each may do.
//
// A signature covers the values of a header's fields and the body. It covers neither the request's code nor the
// fields' names, and has no nonce, so it proves a password only to a server whose traffic nobody else can read.
package auth

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"hash"
	"maps"
	"slices"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// The header fields of a signed request.
const (
	FieldUser      = "AccessKey"
	FieldSignature = "Signature"
)

// RemarkUnsigned is what a client without credentials is told.
const RemarkUnsigned = "this server needs a user name and a password (AccessKey and SecretKey), and the request is not signed"

// ErrTooManyGuesses answers a right password and a wrong one alike.
var ErrTooManyGuesses error = &remoting.Error{
	Status: remoting.NoPermission, Remark: "too many wrong user names or passwords have come from this client; check them, and try again in a moment",
}

// SignatureSize is the length of a signature's text.
const SignatureSize = (sha1.Size + 2) / 3 * 4

// Credentials are what a client signs with. The zero value signs nothing.
type Credentials struct{ User, Password string }

// String leaves the password out.
func (c Credentials) String() string { return c.User }

// Sign returns the request with the user's name and signature among its fields.
func (c Credentials) Sign(request remoting.Command) remoting.Command {
	if c.User == "" {
		return request
	}
	fields := map[string]string{}
	maps.Copy(fields, request.Fields)
	fields[FieldUser] = c.User
	frame := remoting.Frame{Version: remoting.Version, Language: remoting.LanguageGo, Body: request.Body}
	for key, value := range fields {
		frame.Fields = append(frame.Fields, remoting.Field{Key: []byte(key), Value: []byte(value)})
	}
	fields[FieldSignature] = string(NewSigner(c.Password).Signature(&frame))
	request.Fields = fields
	return request
}

// Signer computes one password's signatures without allocating. One goroutine at a time may use it.
type Signer struct {
	mac   hash.Hash
	order []int // of the last request's fields, which the next one most likely shares
	sum   [sha1.Size]byte
	text  [SignatureSize]byte
}

// NewSigner prepares a password.
func NewSigner(password string) *Signer { return &Signer{mac: hmac.New(sha1.New, []byte(password))} }

// Verify tells whether the request carries this password's signature.
func (s *Signer) Verify(request *remoting.Frame) bool {
	want := s.Signature(request)
	return want != nil && hmac.Equal(want, request.Fields.Get(FieldSignature))
}

// Signature lasts until the next call. A request that repeats a field has none, since readers could differ on its value.
func (s *Signer) Signature(request *remoting.Frame) []byte {
	if !s.sort(request.Fields) {
		return nil
	}
	s.mac.Reset()
	for _, i := range s.order {
		if field := &request.Fields[i]; covers(request, field.Key) {
			s.mac.Write(field.Value)
		}
	}
	s.mac.Write(request.Body)
	base64.StdEncoding.Encode(s.text[:], s.mac.Sum(s.sum[:0]))
	return s.text[:]
}

// covers leaves out what some clients do not sign. No decision rests on those fields.
func covers(request *remoting.Frame, key []byte) bool {
	const version493 = 399
	switch string(key) {
	case FieldSignature:
		return false
	case "SecurityToken":
		return request.Language != remoting.LanguageGo
	case "_UNIQUE_KEY_QUERY":
		return request.Version > version493
	}
	return true
}

// sort orders the fields by name, and tells whether the names are distinct.
func (s *Signer) sort(fields remoting.Fields) bool {
	if len(s.order) == len(fields) && s.ascends(fields) {
		return true
	}
	s.order = s.order[:0]
	for i := range fields {
		s.order = append(s.order, i)
	}
	slices.SortFunc(s.order, func(a, b int) int { return bytes.Compare(fields[a].Key, fields[b].Key) })
	return s.ascends(fields)
}

func (s *Signer) ascends(fields remoting.Fields) bool {
	for i := 1; i < len(s.order); i++ {
		if bytes.Compare(fields[s.order[i-1]].Key, fields[s.order[i]].Key) >= 0 {
			return false
		}
	}
	return true
}
