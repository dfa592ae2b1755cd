package main

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/admin"
	"github.com/apogee-mq/apogee/netio/client"
)

// withAdvice adds the flag or command that would help, if one would.
func withAdvice(err error, d client.Dialer) error {
	if advice := adviceOn(err, d); advice != "" {
		return fmt.Errorf("%w\n%s", err, advice)
	}
	return err
}

func adviceOn(err error, d client.Dialer) string {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return "name the server's authority with --tls-ca, or accept any certificate with --tls-insecure"
	}
	if unknown, is := errors.AsType[*admin.UnknownError](err); is && (unknown.Kind == "topic" || unknown.Kind == "group") {
		return fmt.Sprintf("`apogee %[1]s list` shows the %[1]ss, and `apogee %[1]s create` makes one", unknown.Kind)
	}
	switch refusal, _ := errors.AsType[*remoting.Error](err); {
	case errors.Is(err, client.ErrNoNameServer):
		return "start one with `apogee serve`, or give its address with -n"
	case errors.Is(err, admin.ErrNoBroker):
		return "start one with `apogee broker`, or ask the name server itself with -b"
	case refusal == nil:
		return ""
	case refusal.Remark == netio.RemarkTLSRequired:
		return "add --tls"
	case refusal.Remark == auth.RemarkUnsigned && d.Credentials.User == "":
		return "add --user NAME, or set APOGEE_USER and " + passwordVariable
	}
	return ""
}
