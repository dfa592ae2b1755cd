package access

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/hex"
	"strings"

	"github.com/apogee-mq/apogee/messages/auth"
)

// AuthenticateGRPC checks a gRPC call's authorization header, whose signature covers only its x-mq-date-time.
// Call it for each call, and only while the guard is enabled.
func (g *Guard) AuthenticateGRPC(c Caller, authorization, dateTime string) (*auth.Account, error) {
	parameters, signed := strings.CutPrefix(authorization, "MQv2-HMAC-SHA1 ")
	if !signed {
		return nil, errUnsigned
	}
	var name, signature, password string
	for parameter := range strings.SplitSeq(parameters, ",") {
		switch key, value, _ := strings.Cut(strings.TrimSpace(parameter), "="); key {
		case "Credential":
			name = value
		case "Signature":
			signature = value
		}
	}
	account := g.Account(name)
	if account == nil {
		name, _, _ = strings.Cut(name, "/") // some SDKs add a region and a service
		account = g.Account(name)
	}
	if account != nil {
		password = account.Password
	}
	mac := hmac.New(sha1.New, []byte(password))
	mac.Write([]byte(dateTime))
	given, err := hex.DecodeString(signature)
	return g.admit(c, account, name, err == nil && hmac.Equal(given, mac.Sum(nil)))
}
