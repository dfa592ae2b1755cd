package admin

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// listing is a request that a broker answers in pages, and the names of its fields.
type listing struct {
	code              int32
	from, size, total string
}

// readPages starts again when the table changes between two pages. After a few such starts it settles for a listing
// that may lack an item, since a broker that keeps making topics could otherwise never be listed.
func readPages[Body, Item any](ctx context.Context, c *Client, address string, l listing,
	unpack func(Body) (map[string]Item, remoting.DataVersion)) (map[string]Item, error) {
	const pageSize, mostRestarts = 2000, 3
	all := map[string]Item{}
	var first remoting.DataVersion
	for from, restarts := 0, 0; ; {
		response, err := c.Call(ctx, address, Request(l.code, l.from, from, l.size, pageSize))
		if err != nil {
			return nil, err
		}
		var body Body
		if err := remoting.DecodeBody(response.Body, &body); err != nil {
			return nil, fmt.Errorf("reading the listing of %s: %w", address, err)
		}
		page, version := unpack(body)
		if from == 0 {
			first = version
		} else if version != first && restarts < mostRestarts {
			clear(all)
			from, restarts = 0, restarts+1
			continue
		}
		maps.Copy(all, page)
		fields := response.Fields.Reader()
		if from += len(page); len(page) == 0 || from >= int(fields.Int32Or(l.total, 0)) {
			return all, nil
		}
	}
}

// Selection is the part of a list that is wanted. Figures are fetched only for that part.
type Selection struct {
	Containing string // in the name, in any letter case
	All        bool   // with what the broker and its tools keep for themselves
	Skip       int
	Limit      int // 0 for none
}

// Page is a selection's items, and how many there are without Skip and Limit.
type Page[Item any] struct {
	Items []Item `json:"items"`
	Total int    `json:"total"`
}

func (s Selection) pick(sorted []string, isInternal func(string) bool) (picked []string, total int) {
	part := strings.ToLower(s.Containing)
	for _, name := range sorted {
		if !strings.Contains(strings.ToLower(name), part) || !s.All && isInternal(name) {
			continue
		}
		if total++; total > s.Skip && (s.Limit == 0 || len(picked) < s.Limit) {
			picked = append(picked, name)
		}
	}
	return picked, total
}
