package filter

import (
	"bytes"
	"cmp"
	"math"
	"strconv"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

type kind uint8

const (
	null kind = iota // a missing property, or SQL's unknown
	boolean
	number
	text
)

type value struct {
	text     []byte
	whole    int64 // an exact number, or 1 for true
	fraction float64
	kind     kind
	exact    bool
}

type evaluator func(record.Properties) value

func truth(b bool) value {
	if b {
		return value{kind: boolean, whole: 1}
	}
	return value{kind: boolean}
}

func (v value) is(b bool) bool { return v.kind == boolean && (v.whole == 1) == b }

// parseNumber keeps integers exact, since ids do not fit a float.
func parseNumber(b []byte) value {
	if n, ok := remoting.ParseInt(b); ok {
		return value{kind: number, whole: n, fraction: float64(n), exact: true}
	}
	if f, err := strconv.ParseFloat(string(b), 64); err == nil && !math.IsNaN(f) {
		return value{kind: number, fraction: f}
	}
	return value{}
}

// as reads text as another kind. What cannot be converted is unknown.
func (v value) as(k kind) value {
	switch {
	case v.kind == k:
		return v
	case v.kind == text && k == number:
		return parseNumber(v.text)
	case v.kind == text && k == boolean:
		return truth(bytes.EqualFold(v.text, []byte("true")))
	}
	return value{}
}

func property(name string) evaluator {
	return func(p record.Properties) value {
		if found := p.Get(name); found != nil {
			return value{kind: text, text: found}
		}
		return value{}
	}
}

func numeric(operand evaluator) evaluator {
	return func(p record.Properties) value { return operand(p).as(number) }
}

func negative(operand evaluator) evaluator {
	return func(p record.Properties) value {
		v := operand(p).as(number)
		v.whole, v.fraction = -v.whole, -v.fraction
		return v
	}
}

// relation says whether an operator holds when its left side is less, equal and greater.
type relation [3]bool

var relations = map[string]relation{
	"=": {false, true, false}, "<>": {true, false, true},
	"<": {true, false, false}, "<=": {true, true, false},
	">": {false, false, true}, ">=": {false, true, true},
}

func comparison(left, right evaluator, holds relation) evaluator {
	return func(p record.Properties) value {
		l, r := left(p), right(p)
		common := min(l.kind, r.kind)
		switch l, r = l.as(common), r.as(common); {
		case l.kind == null || r.kind == null:
			return value{}
		case common == text:
			return truth(holds[1+bytes.Compare(l.text, r.text)])
		case common == boolean || l.exact && r.exact:
			return truth(holds[1+cmp.Compare(l.whole, r.whole)])
		}
		return truth(holds[1+cmp.Compare(l.fraction, r.fraction)])
	}
}

// search is false either way round for a missing property or an empty part, as in RocketMQ.
func search(operand evaluator, finds func(s, part []byte) bool, part []byte, want bool) evaluator {
	return func(p record.Properties) value {
		v := operand(p)
		return truth(v.kind == text && len(part) > 0 && finds(v.text, part) == want)
	}
}

func not(operand evaluator) evaluator {
	return func(p record.Properties) value {
		if v := operand(p); v.kind == boolean {
			return truth(v.is(false))
		}
		return value{}
	}
}

// junction is OR if one true operand decides it, and AND if one false operand does.
func junction(decisive bool, operands ...evaluator) evaluator {
	return func(p record.Properties) value {
		result := truth(!decisive)
		for _, operand := range operands {
			v := operand(p)
			if v.is(decisive) {
				return v
			}
			if v.kind == null {
				result = v
			}
		}
		return result
	}
}
