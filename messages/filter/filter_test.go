package filter

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

var order = record.Properties(strings.NewReplacer("=", "\x01", ";", "\x02").Replace(
	"TAGS=订单;n=5;price=3.5;id=9007199254740993;city=O'Hare;paid=True;word=five;limit=10"))

func TestSQLFollowsThreeValuedLogic(t *testing.T) {
	for want, expressions := range map[bool][]string{
		true: {
			"TRUE", "n = 5", "5 = n", "n = 5.0", "n = 5L", "n <> 6", "n > 4 and n < 6", "n >= +5", "-n < 0", "n > -1", "n < limit",
			"price > 3", "price < .4e+1", "price = 35E-1", "id = 9007199254740993", "id > 9007199254740992",
			"n BETWEEN 5 AND 5", "n not between 6 and 9", "TAGS IN ('a', '订单')", "TAGS NOT IN ('a')", "city = 'O''Hare'",
			"paid = TRUE", "paid", "gone IS NULL", "n IS NOT NULL", "NOT n = 6", "NOT (n = 6 OR n = 7)", "gone = 1 OR n = 5",
			"NOT (gone = 1 AND n = 6)", "n = 6 AND n = 7 OR n = 5", "(n > 1) = TRUE", "word > 1 OR n = 5",
			"city CONTAINS 'Ha'", "city STARTSWITH 'O'''", "city NOT ENDSWITH 'x'", "NOT (gone CONTAINS 'a')",
			"n = 5 -- why\r\n AND /* because */ TRUE",
		},
		false: {
			"FALSE", "NULL", "n = 6", "n = '5.0'", "N = 5", "id = 9007199254740992", "gone = 1", "gone <> 1", "NOT (gone = 1)",
			"gone NOT IN ('a')", "gone NOT BETWEEN 1 AND 2", "word > 1", "NOT (word > 1)", "n IS NULL", "gone = 1 AND n = 5",
			"n = 6 AND (n = 7 OR n = 5)", "gone NOT CONTAINS 'a'", "city CONTAINS ''", "city NOT STARTSWITH 'O'", "word",
		},
	} {
		for _, expression := range expressions {
			f, err := Compile(TypeSQL92, expression)
			require.NoError(t, err, expression)
			require.Equal(t, want, f.Matches(order), expression)
		}
	}
}

func TestBadExpressionsAreRefusedWithTheirPosition(t *testing.T) {
	for expression, want := range map[string]string{
		"":                           "position 1, at the end",
		"a >":                        "position 4, at the end",
		"a = '订单' b":                 `position 10, near "b": expected AND, OR or the end`,
		"a != 1":                     "position 3",
		"a = 'open":                  "position 5, near \"'open\": the string has no closing quote",
		"a = NULL":                   "write IS NULL",
		"a > 'x'":                    "position 5",
		"a BETWEEN 2 AND 1":          "the lower bound",
		"a IN (1)":                   "position 7",
		"a NOT 5":                    "expected BETWEEN",
		"(a = 1":                     "expected )",
		"5":                          "expected a condition",
		"a = 1x":                     "not a number",
		strings.Repeat("(", 1000):    "limit of 64",
		strings.Repeat("NOT ", 1000): "limit of 64",
		strings.Repeat("- ", 1000):   "limit of 64",
		strings.Repeat("a", 1<<20):   "limit of 65536 bytes",
	} {
		_, err := Compile(TypeSQL92, expression)
		require.ErrorContains(t, err, want, "%.40s", expression)
		require.EqualValues(t, remoting.SubscriptionParseFailed, remoting.StatusOf(err))
	}
}

func TestTagsAreComparedExactly(t *testing.T) {
	f, err := Compile("", " a|| ||订单 ")
	require.NoError(t, err)
	require.True(t, f.MayMatch(entry.TagHash([]byte("订单"))) && f.Matches(order))
	require.False(t, f.Matches(order.With(record.PropertyTags, "订")))
	require.False(t, f.Matches(nil))

	f, err = Compile(TypeTag, " * ")
	require.NoError(t, err)
	require.Nil(t, f)
}

func FuzzSQL(f *testing.F) {
	f.Add("n BETWEEN -1 AND .5e3 OR NOT (TAGS IN ('a''', 'b') AND city NOT CONTAINS 'x') /* c */ -- d")
	f.Fuzz(func(t *testing.T, expression string) {
		compiled, err := Compile(TypeSQL92, expression)
		if err != nil {
			return
		}
		if opposite, err := Compile(TypeSQL92, "NOT ("+expression+"\n)"); err == nil {
			require.False(t, compiled.Matches(order) && opposite.Matches(order))
		}
	})
}
