package filter

import (
	"fmt"
	"strings"

	"github.com/apogee-mq/apogee/messages/record"
)

// MaxSQLDepth is how deep parentheses and prefix operators may nest.
const MaxSQLDepth = 64

// term is a compiled part of an expression, with what is known of its value beforehand.
type term struct {
	eval     evaluator
	kind     kind // text for a property
	constant bool
	at       int
}

type parser struct {
	lexer
	depth int
}

type sql struct{ eval evaluator }

func (sql) Indexed() bool { return false }

func (sql) MayMatch(uint16) bool { return true }

func (s sql) Matches(p record.Properties) bool { return s.eval(p).is(true) }

func compileSQL(expression string) (Filter, error) {
	p := parser{source: expression}
	p.advance()
	eval := p.condition(p.disjunction())
	if p.kind != endToken {
		p.failAt(p.at, "expected AND, OR or the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return sql{eval}, nil
}

func logical(at int, eval evaluator) term { return term{eval: eval, kind: boolean, at: at} }

func literal(at int, v value) term {
	return term{eval: func(record.Properties) value { return v }, kind: v.kind, constant: true, at: at}
}

// condition lets a property stand for whether it says "true".
func (p *parser) condition(t term) evaluator {
	if t.kind == text && !t.constant {
		return comparison(t.eval, literal(0, truth(true)).eval, relations["="])
	}
	if t.kind != boolean && t.kind != null {
		p.failAt(t.at, "expected a condition, not a plain value")
	}
	return t.eval
}

func (p *parser) disjunction() term { return p.chain("OR", true, p.conjunction) }

func (p *parser) conjunction() term { return p.chain("AND", false, p.negation) }

func (p *parser) chain(operator string, decisive bool, operand func() term) term {
	first := operand()
	var rest []evaluator
	for p.accept(operator) {
		rest = append(rest, p.condition(operand()))
	}
	if rest == nil {
		return first
	}
	return logical(first.at, junction(decisive, append([]evaluator{p.condition(first)}, rest...)...))
}

func (p *parser) nested(parse func() term) term {
	defer func() { p.depth-- }()
	if p.depth++; p.depth > MaxSQLDepth {
		p.failAt(p.at, fmt.Sprintf("it nests deeper than the limit of %d", MaxSQLDepth))
	}
	return parse()
}

func (p *parser) negation() term {
	if at := p.at; p.accept("NOT") {
		return logical(at, not(p.condition(p.nested(p.negation))))
	}
	return p.equality()
}

func (p *parser) equality() term {
	left := p.predicate()
	switch operator := p.text; {
	case p.accept("="), p.accept("<>"):
		right := p.predicate()
		for _, t := range []term{left, right} {
			if t.kind == null {
				p.failAt(t.at, "nothing equals NULL; write IS NULL or IS NOT NULL")
			}
		}
		left = logical(left.at, comparison(left.eval, right.eval, relations[operator]))
	case p.accept("IS"):
		operand, wantNull := left.eval, !p.accept("NOT")
		p.expect("NULL")
		left = logical(left.at, func(p record.Properties) value { return truth((operand(p).kind == null) == wantNull) })
	}
	return left
}

var searches = map[string]func(s, part string) bool{"CONTAINS": strings.Contains, "STARTSWITH": strings.HasPrefix, "ENDSWITH": strings.HasSuffix}

func (p *parser) predicate() term {
	left := p.operand()
	if operator := p.text; p.accept("<") || p.accept("<=") || p.accept(">") || p.accept(">=") {
		return logical(left.at, p.ordering(left, operator, p.operand()))
	}
	negated := p.accept("NOT")
	var eval evaluator
	switch operator := p.text; {
	case p.accept("BETWEEN"):
		eval = p.between(left)
	case p.accept("IN"):
		eval = p.membership(left)
	case searches[operator] != nil && p.accept(operator):
		return logical(left.at, search(left.eval, searches[operator], p.stringLiteral(), !negated))
	case negated:
		p.failAt(p.at, "expected BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH")
	default:
		return left
	}
	if negated {
		eval = not(eval)
	}
	return logical(left.at, eval)
}

func (p *parser) ordering(left term, operator string, right term) evaluator {
	for _, t := range []term{left, right} {
		if t.kind == boolean || t.constant && t.kind != number {
			p.failAt(t.at, "only numbers and properties can be compared by size")
		}
	}
	return comparison(numeric(left.eval), numeric(right.eval), relations[operator])
}

func (p *parser) between(left term) evaluator {
	low := p.operand()
	p.expect("AND")
	high := p.operand()
	eval := junction(false, p.ordering(left, ">=", low), p.ordering(left, "<=", high))
	if low.constant && high.constant && comparison(low.eval, high.eval, relations[">"])(nil).is(true) {
		p.failAt(low.at, "the lower bound is above the upper one")
	}
	return eval
}

func (p *parser) membership(left term) evaluator {
	if left.kind != text || left.constant {
		p.failAt(left.at, "expected a property before IN")
	}
	p.expect("(")
	set := map[string]bool{p.stringLiteral(): true}
	for p.accept(",") {
		set[p.stringLiteral()] = true
	}
	p.expect(")")
	return func(p record.Properties) value {
		if v := left.eval(p); v.kind != null {
			return truth(set[v.text])
		}
		return value{}
	}
}

func (p *parser) stringLiteral() string {
	if p.kind != stringToken {
		p.failAt(p.at, "expected a string in single quotes")
	}
	defer p.advance()
	return p.text
}

func (p *parser) operand() term {
	first := p.token
	switch {
	case first.kind == stringToken:
		return literal(first.at, value{kind: text, text: p.stringLiteral()})
	case first.kind == numberToken:
		v := parseNumber(strings.TrimRight(first.text, "lL"))
		if v.kind == null {
			p.failAt(first.at, "that is not a number")
		}
		p.advance()
		return literal(first.at, v)
	case first.kind == nameToken:
		p.advance()
		return term{eval: property(first.text), kind: text, at: first.at}
	case p.accept("TRUE"), p.accept("FALSE"):
		return literal(first.at, truth(first.text == "TRUE"))
	case p.accept("NULL"):
	case p.accept("+"):
		return p.nested(p.operand)
	case p.accept("-"):
		t := p.nested(p.operand)
		return term{eval: negative(t.eval), kind: number, constant: t.constant, at: first.at}
	case p.accept("("):
		defer p.expect(")")
		return p.nested(p.disjunction)
	default:
		p.failAt(first.at, "expected a property, a value or (")
	}
	return literal(first.at, value{})
}
