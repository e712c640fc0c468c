# Answers requests until its input ends. process.py starts it, and describes the messages:
#     Rscript serve.R quantities.R PACKAGE...
arguments <- commandArgs(trailingOnly = TRUE)
send_message <- function(json) {
  cat("\nlmparity:", json, "\n", sep = "")
  flush(stdout())
}

# The first message is built without jsonlite, which may be one of the packages that are missing.
installed <- Filter(function(package) nzchar(system.file(package = package)), arguments[-1])
versions <- c(R = format(getRversion()), unlist(sapply(installed, packageDescription, fields = "Version")))
send_message(sprintf("{%s}", toString(sprintf('"%s": "%s"', names(versions), versions))))

decode <- function(x) {
  if (!is.list(x)) return(x)
  if (!is.null(x[["strings"]])) return(unlist(x[["strings"]]))
  if (is.null(x[["doubles"]])) return(lapply(x, decode))
  shape <- unlist(x[["shape"]])
  values <- readBin(jsonlite::base64_dec(x[["doubles"]]), "double", prod(shape), endian = "little")
  if (length(shape) > 1) array(values, shape) else values
}

encode <- function(x) {
  if (is.list(x)) return(lapply(x, encode))
  shape <- if (!is.null(dim(x))) dim(x) else if (length(x) != 1) length(x) else integer()
  list(shape = I(shape), doubles = jsonlite::base64_enc(writeBin(as.double(x), raw(), endian = "little")))
}

serve <- function() {
  cases <- new.env()
  deparse_all <- function(expressions) {
    lapply(expressions, function(e) paste(trimws(deparse(e, 500), "right"), collapse = "\n"))
  }
  handle_request <- function(request) switch(request$do,
    describe = list(setup = deparse_all(setup), calls = deparse_all(calls), variants = lapply(variants, deparse_all)),
    fit = {
      rm(list = intersect(unlist(request$forget), names(cases)), envir = cases)
      cases[[request$key]] <- prepare_case(decode(request$case))
      list()
    },
    value = with(cases[[request$key]], encode(reshape_value(eval(text[[request$id]], env), request$axes, env)))
  )
  input <- file("stdin", "r", encoding = "UTF-8")
  while (length(line <- readLines(input, 1))) {
    if (!exists("calls")) source(arguments[1])
    # R warns of aliased columns, perfect fits and singular fits. Only the numbers are compared.
    reply <- tryCatch(
      list(answer = suppressMessages(suppressWarnings(handle_request(jsonlite::parse_json(line))))),
      error = function(e) list(error = conditionMessage(e))
    )
    send_message(jsonlite::toJSON(reply, auto_unbox = TRUE))
  }
}
serve()
