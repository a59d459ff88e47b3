package output

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// This file is the frame of every HTML page. Text enters a page only through literal, prose and attribute values, all of which
// are escaped. The style sheet and the script are constants, and are given no data.

var (
	//go:embed html.css
	styleFile string
	//go:embed html.js
	scriptFile string
)

// tone is how much attention something needs. It is a class of the style sheet.
type tone string

const (
	toneNeutral tone = "neutral"
	toneGood    tone = "good"
	toneCaution tone = "caution"
	toneDanger  tone = "danger"
)

// tones gives a page the colours that the terminal has. What is missing is neutral.
var tones = map[Style]tone{Green: toneGood, Yellow: toneCaution, Magenta: toneCaution, Red: toneDanger}

func toneOf(style Style) tone {
	if t, ok := tones[style]; ok {
		return t
	}
	return toneNeutral
}

func (t tone) class(others ...string) g.Node {
	return h.Class(strings.Join(append(others, string(t)), " "))
}

// printPage writes a page that needs no other file, and that the browser forbids to load one.
func (s Stream) printPage(title string, body ...g.Node) error {
	style, styleHash := inline(styleFile)
	script, scriptHash := inline(scriptFile)
	policy := fmt.Sprintf("default-src 'none'; style-src '%s'; script-src '%s'; base-uri 'none'; form-action 'none'; "+
		"require-trusted-types-for 'script'", styleHash, scriptHash)
	page := h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(g.Attr("http-equiv", "Content-Security-Policy"), h.Content(policy)),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.TitleEl(literal(title)),
			h.StyleEl(style)),
		h.Body(g.Group(body), h.Script(script))))
	var whole strings.Builder
	if err := page.Render(&whole); err != nil {
		return fmt.Errorf("writing the page: %w", err)
	}
	return s.Print(asASCII(whole.String()) + "\n")
}

// inline returns an embedded file as the page holds it, and its hash for the page's policy.
func inline(file string) (content g.Node, hash string) {
	// A checkout on Windows may have CRLF, which a browser turns into LF before it hashes.
	file = strings.ReplaceAll(file, "\r\n", "\n")
	sum := sha256.Sum256([]byte(file))
	return g.Raw(file), "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// asASCII writes other characters as references, so that a page survives a shell that recodes what it redirects, as PowerShell does.
func asASCII(page string) string {
	var ascii strings.Builder
	ascii.Grow(len(page))
	for _, r := range page {
		if r < 0x80 {
			ascii.WriteByte(byte(r))
		} else {
			fmt.Fprintf(&ascii, "&#%d;", r)
		}
	}
	return ascii.String()
}

// literal is a name or a value, shown as it is.
func literal(s string) g.Node { return g.Text(Sanitize(s)) }

// prose is a sentence, which may suggest a command.
func (s Stream) prose(sentence string) g.Node { return literal(s.Reword(sentence)) }

// sign repeats, for the eye, what the words beside it say.
func sign(symbol string) g.Node {
	return h.Span(h.Class("sign"), h.Aria("hidden", "true"), literal(symbol))
}

func tag(t tone, words string) g.Node { return h.Span(t.class("tag"), literal(words)) }

func unknownValue() g.Node { return h.I(literal(notKnown)) }

// spaced keeps the words of neighbouring elements apart, for whoever copies them or has them read out.
func spaced(nodes ...g.Node) g.Node {
	var all g.Group
	for _, node := range nodes {
		if node != nil {
			all = append(all, node, literal(" "))
		}
	}
	return all[:max(len(all)-1, 0)]
}

// list is nil if it would be empty.
func list(class string, items []g.Node) g.Node {
	return g.If(len(items) > 0, h.Ul(h.Class(class), g.Group(items)))
}

func tableHead(titles ...string) g.Node {
	return h.THead(h.Tr(g.Map(titles, func(title string) g.Node { return h.Th(h.Scope("col"), literal(title)) })))
}

func capitalize(words string) string {
	if words == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(words)
	return string(unicode.ToUpper(first)) + words[size:]
}
