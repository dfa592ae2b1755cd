package load

import (
	"strings"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// signer signs one connection's frames where they lie. A nil one is anonymous.
type signer struct {
	*auth.Signer
	frame remoting.Frame
}

func newSigner(c auth.Credentials) *signer {
	if c.User == "" {
		return nil
	}
	return &signer{Signer: auth.NewSigner(c.Password)}
}

var blankSignature = strings.Repeat("=", auth.SignatureSize)

// addSignatureFields leaves room for [signer.sign].
func (r *run) addSignatureFields(e *remoting.Encoder) {
	if user := r.Dialer.Credentials.User; user != "" {
		e.String(auth.FieldUser, user)
		e.String(auth.FieldSignature, blankSignature)
	}
}

// sign reads the frame as the server will. A signature needs no escapes, so its decoded field is the frame's own bytes.
func (s *signer) sign(frame []byte) {
	if s == nil {
		return
	}
	if err := s.frame.Decode(frame); err != nil {
		panic(err)
	}
	copy(s.frame.Fields.Get(auth.FieldSignature), s.Signature(&s.frame))
}
