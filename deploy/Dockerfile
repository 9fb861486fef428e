FROM python:3.12-slim
WORKDIR /app
COPY . .
RUN pip install --no-cache-dir . -r deploy/requirements.txt && useradd --create-home tachava
USER tachava
CMD ["uvicorn", "on_aegra:app", "--app-dir", "deploy", "--env-file", "deploy/aegra.env", "--host", "0.0.0.0", "--port", "2026"]
