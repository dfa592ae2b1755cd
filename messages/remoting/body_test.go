package remoting

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheItemsOfListsCountTowardsTheirLimit(t *testing.T) {
	require.Equal(t, 5, countListItems([]byte(`{"a":[{"b":"[,\",","c":[1,2]},null,"]"],"d":"\\","e":{"f":1,"g":2}}`)))
	list := func(items int) []byte { return []byte("[" + strings.Repeat("0,", items-1) + "0]") }
	var ignored struct{}
	require.ErrorContains(t, DecodeBody(list(MaxListItems), &ignored), "not the JSON")
	require.ErrorContains(t, DecodeBody(list(MaxListItems+1), &ignored), "limit of 500000 items")
}
