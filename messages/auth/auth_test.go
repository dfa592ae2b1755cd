package auth

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// signedOver builds a frame from pairs of a field's name and value, with the signature of text.
func signedOver(text string, pairs ...string) *remoting.Frame {
	mac := hmac.New(sha1.New, []byte("secret"))
	mac.Write([]byte(text))
	pairs = append(pairs, FieldSignature, base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	frame := &remoting.Frame{Version: remoting.Version, Body: []byte("body")}
	for i := 0; i < len(pairs); i += 2 {
		frame.Fields = append(frame.Fields, remoting.Field{Key: []byte(pairs[i]), Value: []byte(pairs[i+1])})
	}
	return frame
}

func TestSignatureCoversValuesInKeyOrderAndTheBody(t *testing.T) {
	s := NewSigner("secret")
	require.True(t, s.Verify(signedOver("shop12body", "b", "2", FieldUser, "shop", "a", "1")))
	require.True(t, s.Verify(signedOver("shop12body", "a", "1", "b", "2", FieldUser, "shop")), "as many fields in another order")
	require.False(t, s.Verify(signedOver("shop12body", "a", "1", "b", "3", FieldUser, "shop")))
	require.False(t, s.Verify(signedOver("shop12", "a", "1", "b", "2", FieldUser, "shop")))
	require.False(t, NewSigner("other").Verify(signedOver("shopbody", FieldUser, "shop")))
	require.False(t, s.Verify(&remoting.Frame{}))
	for _, text := range []string{"12body", "21body", "2body", "1body"} {
		require.False(t, s.Verify(signedOver(text, "a", "1", "a", "2")), "a repeated field")
	}
}

func TestFieldsThatSomeClientsDoNotSign(t *testing.T) {
	s := NewSigner("secret")
	token := signedOver("1body", "SecurityToken", "T", "a", "1")
	require.False(t, s.Verify(token))
	token.Language = remoting.LanguageGo
	require.True(t, s.Verify(token))
	require.True(t, s.Verify(signedOver("T1body", "SecurityToken", "T", "a", "1")))

	query := signedOver("1body", "_UNIQUE_KEY_QUERY", "true", "a", "1")
	require.False(t, s.Verify(query))
	query.Version = 399
	require.True(t, s.Verify(query))
}

func FuzzSignedRequestsVerifyUntilChanged(f *testing.F) {
	f.Add("topic", "orders\x01\"", []byte("body"), true)
	f.Add("", "", []byte{}, false)
	f.Fuzz(func(t *testing.T, key, value string, body []byte, binary bool) {
		request := Credentials{"shop", "secret"}.Sign(remoting.Command{Fields: map[string]string{key: value}, Body: body})
		var frame remoting.Frame
		if len(key) > 1000 || frame.Decode(request.Append(nil, remoting.Head{Binary: binary})) != nil {
			t.Skip("too large for a header")
		}
		s := NewSigner("secret")
		require.True(t, s.Verify(&frame))
		frame.Body = append(frame.Body, 0)
		require.False(t, s.Verify(&frame))
	})
}

// accountWith reads rules such as "Allow Pub,Sub Topic:a* Default 10.0.0.0/8".
func accountWith(t *testing.T, lines ...string) *Account {
	account := &Account{}
	for _, line := range lines {
		words := append(strings.Fields(line), PolicyCustom)
		entry := RuleInfo{Decision: words[0], Actions: strings.Split(words[1], ","), Resource: words[2], Sources: words[4:max(4, len(words)-1)]}
		rules, err := ACLInfo{Policies: []PolicyInfo{{Type: words[3], Entries: []RuleInfo{entry}}}}.Rules()
		require.NoError(t, err)
		account.Rules, err = Merge(account.Rules, rules)
		require.NoError(t, err)
	}
	return account
}

func TestTheMostExactMatchingRuleDecides(t *testing.T) {
	for want, cases := range map[bool][][]string{
		true: {
			{"allow pub topic:orders"}, {"Allow All *"}, {"Allow Pub Topic:orders*"},
			{"Allow Pub Topic:orders", "Deny Pub Topic:orders*"},
			{"Allow Pub Topic:ord*", "Deny Pub Topic:o*", "Deny All Topic:*"},
			{"Allow Pub Topic:*", "Deny Pub *"},
			{"Allow Pub *", "Deny Pub Topic:orders Default"},
			{"Allow Pub * Default", "Deny Sub Topic:orders"},
			{"Deny Pub Topic:orders", "Allow Pub Topic:orders"},
			{"Allow Pub * Custom 10.0.0.1 192.0.2.0/24"}, {"Allow Pub * Custom ::ffff:192.0.2.0/120"},
			{"Allow Pub *", "Deny Pub Topic:orders Custom 10.0.0.0/8"},
		},
		false: {
			{}, {"Allow Sub Topic:orders"}, {"Allow Pub Group:orders"}, {"Allow Pub Topic:order"}, {"Allow Pub Topic:Orders"},
			{"Deny Pub Topic:orders", "Allow Pub Topic:orders*"},
			{"Deny Pub Topic:ord*", "Allow Pub Topic:o*"},
			{"Deny Pub *", "Allow Pub Topic:orders Default"},
			{"Allow Pub Topic:orders", "Allow Sub Topic:orders"},
			{"Allow Pub * Custom 192.0.2.8"},
		},
	} {
		for _, rules := range cases {
			require.Equal(t, want, accountWith(t, rules...).Allows(Pub, OfTopic("orders"), netip.MustParseAddr("192.0.2.7")), "%q", rules)
		}
	}
	require.False(t, accountWith(t, "Allow List Topic:a*").Allows(List, Resource{Kind: Topic}, netip.Addr{}))
	require.True(t, accountWith(t, "Allow List Topic:*").Allows(List, Resource{Kind: Topic}, netip.Addr{}))
}

func TestBadRulesAreRefusedWithTheCause(t *testing.T) {
	pub := []string{"Pub"}
	for want, rule := range map[string]RuleInfo{
		"not a resource":      {Resource: "orders", Actions: pub, Decision: "Allow"},
		"write Topic:NAME":    {Resource: "Topic:", Actions: pub, Decision: "Allow"},
		"* may only end it":   {Resource: "Topic:a*b", Actions: pub, Decision: "Allow"},
		"name the group":      {Resource: "Topic:%RETRY%g", Actions: pub, Decision: "Deny"},
		`no action "Publish"`: {Resource: "*", Actions: []string{"Sub", "Publish"}, Decision: "Deny"},
		"at least one action": {Resource: "*", Decision: "Allow"},
		"needs a decision":    {Resource: "*", Actions: pub},
		`not "Grant"`:         {Resource: "*", Actions: pub, Decision: "Grant"},
		"neither an IP":       {Resource: "*", Actions: pub, Decision: "Allow", Sources: []string{"192.0.2.*"}},
		"up to 64 source":     {Resource: "*", Actions: pub, Decision: "Allow", Sources: make([]string, MaxSources+1)},
	} {
		_, err := ACLInfo{Policies: []PolicyInfo{{Entries: []RuleInfo{rule}}}}.Rules()
		require.ErrorContains(t, err, want)
	}
	var many []Rule
	for i := range MaxRules + 1 {
		many = append(many, Rule{Pattern: Pattern{Resource: Resource{Topic, fmt.Sprint(i)}}})
	}
	_, err := Merge(nil, many)
	require.ErrorContains(t, err, "limit of 1024 rules")
}

func FuzzListedRulesReadBack(f *testing.F) {
	f.Add(`{"policies":[{"policyType":"default","entries":[{"resource":"topic:a*","actions":["PUB","sub"],"sourceIps":["10.1.2.3/8","::1"],"decision":"deny"}]}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		var info ACLInfo
		_ = json.Unmarshal([]byte(body), &info) // whatever part of it decodes
		rules, err := info.Rules()
		if err != nil {
			return
		}
		again, err := NewACLInfo("shop", rules).Rules()
		require.NoError(t, err)
		require.Equal(t, rules, again)
	})
}
