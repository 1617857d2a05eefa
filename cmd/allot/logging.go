package main

import (
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// logFlags gives a command the flags that set up its log. Call the result once the command runs.
func logFlags(command *cobra.Command) func() *zap.Logger {
	level := zapcore.InfoLevel
	command.Flags().TextVar(&level, "log-level", level, "least `level` to log: debug, info, warn or error")
	format := choiceFlag(command, "log-format", "", "form of the log", "text", "json")
	return func() *zap.Logger {
		settings := zap.NewProductionEncoderConfig()
		settings.EncodeTime = zapcore.ISO8601TimeEncoder
		settings.EncodeDuration = zapcore.StringDurationEncoder
		encoder := zapcore.NewConsoleEncoder(settings)
		if *format == "json" {
			encoder = zapcore.NewJSONEncoder(settings)
		}
		core := zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(command.ErrOrStderr())), level)
		// A fault that repeats for every task must not flood the log.
		return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, 20, 1000))
	}
}
