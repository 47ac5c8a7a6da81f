package httprelay

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"slices"
)

// List is a body that holds a list. It is split so that the members can be changed while the
// bytes around them stay the same.
type List struct {
	Members [][]byte

	before, between, after []byte
}

// With returns the body with other members.
func (l List) With(members [][]byte) []byte {
	return slices.Concat(l.before, bytes.Join(members, l.between), l.after)
}

// maxDepth is how deeply XML may be nested. encoding/json has the same limit of its own.
const maxDepth = 10_000

// tooDeep reports whether body is XML nested past maxDepth. A decoder would keep
// some forty times its size, to match the end tags.
func tooDeep(body []byte) bool {
	if bytes.Count(body, []byte("<")) <= maxDepth || json.Valid(body) {
		return false
	}
	decoder := xml.NewDecoder(bytes.NewReader(body))
	for depth := 0; depth <= maxDepth; {
		token, err := decoder.RawToken()
		if err != nil {
			return false
		}
		switch token.(type) {
		case xml.StartElement:
			depth++
		case xml.EndElement:
			depth--
		}
	}
	return true
}

// XMLList finds the elements of a name, which must be adjacent siblings.
func XMLList(body []byte, name string) (List, error) {
	list, decoder := List{before: body}, xml.NewDecoder(bytes.NewReader(body))
	for rooted := false; ; {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && rooted {
			return list, nil
		} else if err != nil {
			return List{}, err
		}
		element, opens := token.(xml.StartElement)
		rooted = rooted || opens
		if !opens || element.Name.Local != name {
			continue
		}
		if err := decoder.Skip(); err != nil {
			return List{}, err
		}
		if len(list.Members) == 0 {
			list.before = body[:start]
		}
		end := decoder.InputOffset()
		list.Members, list.after = append(list.Members, body[start:end:end]), body[end:]
	}
}

// JSONList finds the members of the array under a key of the outermost object.
func JSONList(body []byte, key string) (List, error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return List{}, errors.New("the body is not a JSON object")
	}
	for decoder.More() {
		name, err := decoder.Token()
		var value json.RawMessage
		if err == nil {
			err = decoder.Decode(&value)
		}
		if err != nil {
			return List{}, err
		}
		if name == key && value[0] == '[' {
			return jsonArray(body, value, int(decoder.InputOffset()))
		}
	}
	return List{before: body}, nil
}

func jsonArray(body, array []byte, end int) (List, error) {
	var members []json.RawMessage
	err := json.Unmarshal(array, &members)
	list := List{before: body[:end-len(array)+1], between: []byte(","), after: body[end-1:]}
	for _, member := range members {
		list.Members = append(list.Members, member)
	}
	return list, err
}
