package relay

import (
	"bufio"
	"errors"
	"io"
	"time"

	"github.com/nsbox/nsbox/nsbox/internal/relay/web"
)

// forwardSecret serves one client of s. The client has a connection of its own
// to the upstream, and the two end together.
func (r *Relay) forwardSecret(c client, s *secretServer) {
	c.sent() // a request is of no use once its sender is gone
	in := bufio.NewReader(c)
	_ = c.SetReadDeadline(time.Now().Add(headTimeout))
	req, refusal := s.readRequest(in)
	if req == nil {
		c.refuse(refusal)
		return
	}
	_ = c.SetReadDeadline(time.Time{})
	upstream, via, err := r.dialUpstream(s)
	if err != nil {
		c.refuse(s.badGateway(err))
		return
	}
	defer r.release(upstream)

	// Responses are read beside the requests: one can come before the whole body.
	requests, responded := make(chan *web.Request, 1), make(chan bool, 1)
	go func() {
		defer close(responded)
		s.sendResponses(c, bufio.NewReader(upstream), requests, responded)
	}()
	for req != nil {
		via.address(req, s.destination)
		requests <- req
		if err = req.Send(output{upstream}, in); err == nil {
			_, err = in.Peek(1)
		}
		if err != nil || !<-responded {
			break
		}
		req, refusal = s.readRequest(in)
		if req == nil {
			_, _ = io.WriteString(c, refusal)
		}
	}
	// End of file tells the upstream that the client gave up, or has no more to say.
	_ = upstream.CloseWrite()
	if _, upstreamGone := errors.AsType[outputError](err); upstreamGone || errors.Is(err, io.EOF) {
		<-responded
	}
	r.release(upstream)
	c.refuse("")
	for range responded {
	}
}

// readRequest returns the next request for the upstream, or else the
// response that ends the connection.
func (s *secretServer) readRequest(in *bufio.Reader) (req *web.Request, refusal string) {
	req, err := web.ReadRequest(in)
	if _, malformed := errors.AsType[web.SyntaxError](err); malformed {
		return nil, web.Refusal("400 Bad Request", err.Error())
	}
	if err != nil {
		return nil, ""
	}
	refusal = s.rewrite(req)
	if refusal != "" {
		return nil, refusal
	}
	return req, ""
}

func (r *Relay) dialUpstream(s *secretServer) (stream, route, error) {
	via := r.Proxies.plainFor(s.destination)
	if s.secure {
		via = r.Proxies.tunnelFor(s.destination)
	}
	upstream, err := r.dial(s.destination, via)
	if err == nil && s.secure {
		if upstream, err = r.secure(upstream, s.host); err != nil {
			r.reportFailure(s.host, s.port, err)
		}
	}
	return upstream, via, err
}

// sendResponses passes on the response to each request, and then ends the client's
// connection: at once if the upstream leaves, so that it is not used again.
func (s *secretServer) sendResponses(c client, upstream *bufio.Reader, requests <-chan *web.Request, responded chan<- bool) {
	defer func() {
		_ = c.CloseWrite()
		_ = c.SetReadDeadline(time.Now().Add(time.Second))
	}()
	for {
		if _, err := upstream.Peek(1); err != nil || len(requests) == 0 {
			return
		}
		req := <-requests
		err := errInterim
		for errors.Is(err, errInterim) {
			err = s.sendResponse(c, upstream, req)
		}
		if err != nil || req.Version == "HTTP/1.0" || req.Header.Lists("Connection", "close") {
			return
		}
		responded <- true
	}
}

// errInterim says that the real response is still to come, as after 100 Continue.
var errInterim = errors.New("interim response")

func (s *secretServer) sendResponse(c client, upstream *bufio.Reader, req *web.Request) error {
	response, length, err := readResponse(upstream, req)
	if err != nil {
		_, _ = io.WriteString(c, s.badGateway(err))
		return err
	}
	// A placeholder is not as long as its key, so the body is framed anew.
	chunks := web.ChunkWriter{Out: c}
	chunked := length != 0 && req.Version != "HTTP/1.0"
	if length != 0 {
		response.Header.Delete("Content-Length", "Transfer-Encoding", "Trailer")
	}
	var body io.Writer = c
	if chunked {
		response.Header.Set("Transfer-Encoding", "chunked")
		body = chunks
	}
	s.redactHead(response)
	if _, err := c.Write(response.Bytes()); err != nil {
		return err
	}
	if response.Status < 200 {
		return errInterim
	}
	body, flush := redacting(body, s.distinct)
	if _, err := web.CopyContent(body, upstream, length); err != nil {
		return err
	}
	if err := flush(); err != nil || !chunked {
		return err
	}
	return chunks.End(nil)
}

func readResponse(upstream *bufio.Reader, req *web.Request) (*web.Response, web.Length, error) {
	response, err := web.ReadResponse(upstream)
	if err != nil {
		return nil, 0, err
	}
	length, err := response.Length(req.Method)
	for _, coding := range response.Header.Values("Content-Encoding") {
		if length != 0 && coding != "" && coding != "identity" {
			err = errors.New("the answer is compressed, though that was not asked for")
		}
	}
	return response, length, err
}
