package protobuf

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

var (
	envelopeContent = Number[runtime.Unknown]("Raw")
	listMetadata    = Number[metav1.PartialObjectMetadataList]("ListMeta")
	listItems       = Number[metav1.PartialObjectMetadataList]("Items")
)

// magic starts each reply that is in this form.
var magic = []byte("k8s\x00")

// IsReply reports whether an API server has answered in protobuf. It consumes nothing.
func IsReply(body *bufio.Reader) bool {
	start, _ := body.Peek(len(magic))
	return bytes.Equal(start, magic)
}

// List is a reply that holds a list, of which only one object is in memory at a time.
type List struct {
	metav1.ListMeta
	body *bufio.Reader
	// left is how many of the list's bytes have not been read.
	left  int64
	value bytes.Buffer
}

// OpenList reads a reply as far as the list's metadata, which comes before its objects.
func OpenList(body *bufio.Reader) (*List, error) {
	l := &List{body: body}
	_, err := body.Discard(len(magic))
	for number := protowire.Number(0); err == nil && number != envelopeContent; {
		if err = l.readValue(l.left); err == nil {
			number, l.left, _, err = l.readHeader()
		}
	}
	if err != nil {
		return nil, err
	}
	number, err := l.readField()
	if err == nil && number != listMetadata {
		err = errors.New("its list does not begin with metadata")
	}
	if err != nil {
		return nil, err
	}
	return l, l.Unmarshal(l.value.Bytes())
}

// Each visits the objects, each of which is overwritten by the next. A reply that ends too soon is an error.
func (l *List) Each(visit func(object []byte) error) error {
	for l.left > 0 {
		number, err := l.readField()
		if err == nil && number == listItems {
			err = visit(l.value.Bytes())
		}
		if err != nil {
			return err
		}
	}
	// With HTTP/1, only a connection that was read to the end is used again. And gzip's checksum is there.
	_, err := io.Copy(io.Discard, l.body)
	return err
}

func (l *List) readField() (protowire.Number, error) {
	number, size, headerSize, err := l.readHeader()
	if err != nil {
		return 0, err
	}
	if l.left -= headerSize + size; l.left < 0 {
		return 0, errors.New("a field runs past the end of its list")
	}
	return number, l.readValue(size)
}

// readHeader takes a field of bytes, as all of an envelope's and a list's are.
func (l *List) readHeader() (number protowire.Number, size, headerSize int64, err error) {
	tag, err := binary.ReadUvarint(l.body)
	if err != nil {
		return 0, 0, 0, cutShort(err)
	}
	length, err := binary.ReadUvarint(l.body)
	if err != nil {
		return 0, 0, 0, cutShort(err)
	}
	number, kind := protowire.DecodeTag(tag)
	if kind != protowire.BytesType || length > 1<<40 {
		return 0, 0, 0, fmt.Errorf("field %d of its reply is malformed", number)
	}
	return number, int64(length), int64(protowire.SizeVarint(tag) + protowire.SizeVarint(length)), nil
}

// readValue grows its buffer only as bytes come, whatever size is claimed.
func (l *List) readValue(size int64) error {
	l.value.Reset()
	_, err := io.CopyN(&l.value, l.body, size)
	return cutShort(err)
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
