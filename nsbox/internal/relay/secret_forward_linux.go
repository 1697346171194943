package relay

import (
	"bufio"
	"errors"
	"io"
	"time"

	"github.com/nsbox/nsbox/nsbox/internal/relay/wire"
)

// forwardSecret serves one client of s. The client has a connection of its own
// to the upstream, and the two end together.
func (r *Relay) forwardSecret(c client, s *secretServer) {
	c.sent() // a request is of no use once its sender is gone
	in := bufio.NewReader(c)
	_ = c.SetReadDeadline(time.Now().Add(greetingTime))
	req, refusal := s.readRequest(in)
	if req == nil {
		c.refuse(refusal)
		return
	}
	_ = c.SetReadDeadline(time.Time{})
	up, way, err := r.dialUpstream(s)
	if err != nil {
		c.refuse(wire.Refusal("502 Bad Gateway", s.String()+": "+cause(err)))
		return
	}
	defer r.release(up)

	// Answers are read beside the requests: one can come before the whole body.
	asked, answered := make(chan *wire.Request, 1), make(chan bool, 1)
	go func() {
		defer close(answered)
		s.sendAnswers(c, bufio.NewReader(up), asked, answered)
	}()
	for req != nil {
		way.address(req, s.destination)
		asked <- req
		if err = req.Send(output{up}, in); err == nil {
			_, err = in.Peek(1)
		}
		if err != nil || !<-answered {
			break
		}
		if req, refusal = s.readRequest(in); req == nil {
			_, _ = io.WriteString(c, refusal)
		}
	}
	// End of file tells the upstream that the client gave up, or has no more to say.
	_ = up.CloseWrite()
	if _, upGone := errors.AsType[outputError](err); upGone || errors.Is(err, io.EOF) {
		<-answered
	}
	r.release(up)
	c.refuse("")
	for range answered {
	}
}

// readRequest returns the next request for the upstream, or else the last
// words for the client.
func (s *secretServer) readRequest(in *bufio.Reader) (req *wire.Request, refusal string) {
	req, err := wire.ReadRequest(in)
	if _, malformed := errors.AsType[wire.SyntaxError](err); malformed {
		return nil, wire.Refusal("400 Bad Request", err.Error())
	}
	if err != nil {
		return nil, ""
	}
	if refusal = s.rewrite(req); refusal != "" {
		return nil, refusal
	}
	return req, ""
}

func (r *Relay) dialUpstream(s *secretServer) (stream, route, error) {
	way := r.Proxies.plainFor(s.destination)
	if s.secure {
		way = r.Proxies.tunnelFor(s.destination)
	}
	up, err := r.dial(s.destination, way)
	if err == nil && s.secure {
		if up, err = r.secure(up, s.host); err != nil {
			r.reportFailure(s.host, s.port, err)
		}
	}
	return up, way, err
}

// sendAnswers passes on the answer to each request, and then ends the client's
// connection: at once if the upstream leaves, so that it is not used again.
func (s *secretServer) sendAnswers(c client, up *bufio.Reader, asked <-chan *wire.Request, answered chan<- bool) {
	defer func() {
		_ = c.CloseWrite()
		_ = c.SetReadDeadline(time.Now().Add(time.Second))
	}()
	for {
		if _, err := up.Peek(1); err != nil || len(asked) == 0 {
			return
		}
		req := <-asked
		err := errInterim
		for errors.Is(err, errInterim) {
			err = s.sendAnswer(c, up, req)
		}
		if err != nil || req.Version == "HTTP/1.0" || req.Header.Lists("Connection", "close") {
			return
		}
		answered <- true
	}
}

// errInterim says that the real answer is still to come, as after 100 Continue.
var errInterim = errors.New("interim answer")

func (s *secretServer) sendAnswer(c client, up *bufio.Reader, req *wire.Request) error {
	answer, length, err := readAnswer(up, req)
	if err != nil {
		_, _ = io.WriteString(c, wire.Refusal("502 Bad Gateway", s.String()+": "+cause(err)))
		return err
	}
	// A placeholder is not as long as its key, so the body is framed anew.
	chunks := wire.ChunkWriter{Out: c}
	chunked := length != 0 && req.Version != "HTTP/1.0"
	if length != 0 {
		answer.Header.Delete("Content-Length", "Transfer-Encoding", "Trailer")
	}
	var body io.Writer = c
	if chunked {
		answer.Header.Set("Transfer-Encoding", "chunked")
		body = chunks
	}
	s.conceal(answer)
	if _, err := c.Write(answer.Bytes()); err != nil {
		return err
	}
	if answer.Status < 200 {
		return errInterim
	}
	body, flush := redacting(body, s.distinct)
	if _, err := wire.CopyContent(body, up, length); err != nil {
		return err
	}
	if err := flush(); err != nil || !chunked {
		return err
	}
	return chunks.End(nil)
}

func readAnswer(up *bufio.Reader, req *wire.Request) (*wire.Response, wire.Length, error) {
	answer, err := wire.ReadResponse(up)
	if err != nil {
		return nil, 0, err
	}
	length, err := answer.Length(req.Method)
	for _, coding := range answer.Header.Values("Content-Encoding") {
		if length != 0 && coding != "" && coding != "identity" {
			err = errors.New("the answer is compressed, though that was not asked for")
		}
	}
	return answer, length, err
}
