// Command protodeps prints buf/validate/validate.proto from the descriptor in its pinned Go package,
// so that buf needs no schema registry and the repository holds no copy of the file.
package main

import (
	"log"
	"os"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"github.com/jhump/protoreflect/v2/protoprint"
)

func main() {
	if err := new(protoprint.Printer).PrintProtoFile(validate.File_buf_validate_validate_proto, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
